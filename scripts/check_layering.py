"""Checks that every #include under src/ points down the stack of layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["base", "image", "runtime", "graph", "analysis", "report"]
CLIENTS = ["cli", "server"]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def objection(source: Path, header: Path) -> str | None:
    """Says why source may not include header. Both paths are relative to src/."""
    layer, wanted = source.parts[0], header.parts[0]
    if ".." in header.parts:
        return "includes are written from the top of src/"
    if wanted in ("heapwright.h", "heapwright") or wanted.endswith(".pb-c.h"):
        return None
    if wanted not in LAYERS + CLIENTS:
        return "an include starts with its layer's folder"
    if layer in CLIENTS:
        return None if wanted in (layer, "server") else f"{layer} may use only the public headers"
    if layer not in LAYERS:
        return f"{layer} is not a known layer"
    if wanted not in LAYERS[:LAYERS.index(layer) + 1]:
        return f"{layer} may not depend on {wanted}"
    if wanted == "runtime" and len(header.parts) > 2:
        if source.parts[:2] != header.parts[:2]:
            return f"runtime/{header.parts[1]} is private to that runtime"
    return None


def violations(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.[ch]")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if not match or (match[1] == "<" and not (root / match[2]).exists()):
                continue
            if reason := objection(path.relative_to(root), Path(match[2])):
                yield f"{path}:{number}: {match[2]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("src"))) or None)
