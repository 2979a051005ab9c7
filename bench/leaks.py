"""Measures memory, leaks, the first screen and diff against their targets: python3 -m bench.leaks"""

import sys

from bench import run

HEAPS = ["maps", "list", "threads"]
MEGABYTES = 400
CENSUSES_FOR_MEMORY = 1.2
GCS_FOR_LEAKS = 3


def main(megabytes: int = MEGABYTES) -> None:
    print(f"{'':10} {'ms / allowed':>18}")
    for heap in run.heaps(HEAPS, [megabytes]):
        print(run.describe(heap))
        census = run.median_sample(["census", heap.pid], runs=3).seconds
        commands: dict[str, tuple[list[object], float]] = {
            "memory": (["memory", heap.pid], CENSUSES_FOR_MEMORY * census),
            "leaks": (["leaks", heap.pid], GCS_FOR_LEAKS * heap.gc),
            "overview": ([heap.pid], GCS_FOR_LEAKS * heap.gc),
            "diff": (["diff", heap.pid, heap.pid], 2 * GCS_FOR_LEAKS * heap.gc),
        }
        for name, (arguments, allowed) in commands.items():
            seconds = run.median_sample(arguments, runs=3).seconds
            print(f"  {name:8} {run.against(1000 * seconds, 1000 * allowed)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
