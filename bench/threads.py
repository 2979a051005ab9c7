"""Measures `threads` against a major collection, and what `profile` costs: python3 -m bench.threads"""

import statistics
import subprocess
import time

from bench.run import against, median_sample
from tests.harness import build, product
from tests.harness.process import Target

HEAPS = {"100,000 threads": ["crowd", "100000"], "5,000,000 frames": ["deep", "5000000"]}
ALLOWED_SLOWDOWN = 2.0
BALLAST_CELLS = {"a small heap": 0, "a heap of 480 MB": 30_000_000}
ROUNDS, PAIRS = 2000, 15


def start(*mode: str) -> Target:
    target = Target(build.haskell("Threads", "-threaded"), *mode)
    target.read_line()
    target.expect("ready")
    return target


def collection_seconds(target: Target) -> float:
    target.send()
    return target.read_numbers()["collected"] / 1e12


def work_seconds(target: Target) -> float:
    began = time.perf_counter()
    target.send()
    target.expect("done")
    return time.perf_counter() - began


def slowdown(target: Target) -> float:
    """In percent. Runs with and without the profiler alternate, so that drift cancels."""
    ratios = []
    for _ in range(PAIRS):
        alone = work_seconds(target)
        with subprocess.Popen(product.command("profile", target.pid), stdout=subprocess.DEVNULL) as profiler:
            time.sleep(0.05)
            ratios.append(work_seconds(target) / alone)
            profiler.terminate()
    return 100 * (statistics.median(ratios) - 1)


def main() -> None:
    print(f"{'threads':30} {'ms / allowed':>18}      {'GCs':>8}")
    for name, mode in HEAPS.items():
        with start(*mode) as target:
            gc = statistics.median(collection_seconds(target) for _ in range(5))
            seconds = median_sample(["threads", target.pid], runs=5).seconds
            print(f"  {name:28} {against(1000 * seconds, 1000 * gc)} {seconds / gc:8.2f}", flush=True)
    print(f"{'profile at 100 Hz':30} {'% slower / allowed':>18}")
    for name, cells in BALLAST_CELLS.items():
        with start("paced", str(ROUNDS), str(cells)) as target:
            print(f"  {name:28} {against(slowdown(target), ALLOWED_SLOWDOWN)}", flush=True)


if __name__ == "__main__":
    main()
