"""Measures the explorer's start and clicks on 40 million objects: python3 -m bench.explore [MEGABYTES]"""

import re
import sys
import time
from pathlib import Path

from bench.run import BUILD_PATIENCE, against, describe, heaps
from tests.harness.explorer import Explorer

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


def main() -> None:
    for name, megabytes in MEGABYTES.items():
        for heap in heaps([name], [int(sys.argv[1]) if sys.argv[1:] else megabytes]):
            start = time.perf_counter()
            with Explorer(heap.pid, patience=BUILD_PATIENCE) as explorer:
                seconds = time.perf_counter() - start
                peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{explorer.pid}/status").read_text())
                print(f"explore, {describe(heap)}; started in {seconds:.1f} s,"
                      f" peak {int(*peak) * 1024 / 1e6:.0f} MB")
                what = heap.shape.what
                deepest = explorer.ask("paths", what)["paths"][0]["steps"][-1]["address"]
                largest = explorer.ask("dominated")["rows"][0]["address"]
                clicks = {"a type": (["paths", "matches"], what), "a kind": (["paths", "matches"], "CONSTR"),
                          "the top of the tree": (["dominated"], None),
                          "the largest object": (OBJECT_VIEW, largest),
                          "the deepest object": (OBJECT_VIEW, deepest)}
                for title, (questions, subject) in clicks.items():
                    taken = click(explorer, questions, subject)
                    print(f"  {title:20} {against(taken, CLICK_MS)}", flush=True)


if __name__ == "__main__":
    main()
