"""Measures the explorer's start and clicks on 40 million objects: python3 -m bench.explore"""

import re
import sys
import time
from pathlib import Path

from bench.run import BUILD_PATIENCE, SHAPES, against
from tests.harness import build
from tests.harness.explorer import Explorer
from tests.harness.process import Target

# A wide heap, and one as deep as any can be.
MEGABYTES = {"maps": 1100, "list": 800}
CLICK_MS = 100
OBJECT_VIEW = ["matches", "value", "fields", "dominated", "paths", "referrers"]


def click(explorer: Explorer, questions: list[str], what: str | None) -> float:
    """The page asks all of a view's questions, and they are answered in turn."""
    start = time.perf_counter()
    for question in questions:
        if error := explorer.ask(question, what).get("error"):
            sys.exit(error)
    return 1000 * (time.perf_counter() - start)


def measure(name: str, pid: int) -> None:
    start = time.perf_counter()
    with Explorer(pid, patience=BUILD_PATIENCE) as explorer:
        seconds = time.perf_counter() - start
        peak, = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{explorer.pid}/status").read_text())
        paths = explorer.ask("paths", SHAPES[name].what)
        total = paths["total"]
        print(f"explore {name}: {total['bytes'] / 1e6:.0f} MB, {total['objects']:,} objects,"
              f" started in {seconds:.1f} s, peak {int(peak) * 1024 / 1e6:.0f} MB")
        clicks = {"a type": (["paths", "matches"], SHAPES[name].what),
                  "a kind": (["paths", "matches"], "CONSTR"),
                  "the top of the tree": (["dominated"], None),
                  "the largest object": (OBJECT_VIEW, explorer.ask("dominated")["rows"][0]["address"]),
                  "the deepest object": (OBJECT_VIEW, paths["paths"][0]["steps"][-1]["address"])}
        for title, (questions, what) in clicks.items():
            print(f"  {title:20} {against(click(explorer, questions, what), CLICK_MS)}", flush=True)


def main() -> None:
    program = build.haskell(build.ROOT / "bench/Heaps.hs", "-threaded")
    for name, megabytes in MEGABYTES.items():
        with Target(program, name, str(megabytes)) as target:
            target.read_numbers(BUILD_PATIENCE)
            measure(name, target.pid)


if __name__ == "__main__":
    main()
