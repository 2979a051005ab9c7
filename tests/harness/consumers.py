"""The tools that read heapwright's exports. A test is skipped if its tool cannot be had."""

import json
import shutil
import subprocess
import unittest
from pathlib import Path
from typing import Any

from tests.harness.build import CACHE, PROGRAMS, _cached, output_of

MEMLAB_VERSION = "2.0.5"


def _tool(name: str) -> str:
    if not (path := shutil.which(name)):
        raise unittest.SkipTest(f"{name} is not installed")
    return path


def graphviz(file: Path, output: str) -> str:
    return output_of(_tool("dot"), f"-T{output}", file)


def pprof(file: Path, *options: str) -> str:
    return output_of(_tool("go"), "tool", "pprof", *options, file)


def _install_memlab(folder: Path) -> None:
    # Its install scripts would download a browser.
    done = subprocess.run([_tool("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit",
                           f"@memlab/core@{MEMLAB_VERSION}"], capture_output=True, text=True)
    if done.returncode:
        raise unittest.SkipTest(f"memlab cannot be installed: {done.stderr.strip()[:200]}")


def memlab(file: Path) -> list[dict[str, Any]]:
    """Every node, with the dominator and the retained size that memlab finds."""
    node, folder = _tool("node"), CACHE / f"memlab-{MEMLAB_VERSION}"
    package = _cached(folder, folder / "packages", _install_memlab) / "node_modules/@memlab/core"
    nodes: list[dict[str, Any]] = json.loads(output_of(node, PROGRAMS / "memlab.js", package, file))
    return nodes
