"""How much `profile` and `run` slow their targets."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from bench import heaps, timing
from bench.table import Row
from bench.timing import Sample
from tests.harness import build, product
from tests.harness.process import Target

ALLOWED_SLOWDOWN = 1.02
RUN_MEGABYTES = 200
BALLAST_CELLS = {"a small heap": 0, "a heap of 480 MB": 30_000_000}
ROUNDS, PAIRS = 2000, 15


def work_seconds(target: Target) -> float:
    began = time.perf_counter()
    target.send()
    target.expect("done")
    return time.perf_counter() - began


def profiled(target: Target, title: str) -> Row:
    """Runs with and without the profiler alternate, so that drift cancels."""
    times, ratios = [], []
    for _ in range(PAIRS):
        times.append(work_seconds(target))
        with subprocess.Popen(product.command("profile", target.pid), stdout=subprocess.DEVNULL) as profiler:
            time.sleep(0.05)
            ratios.append(work_seconds(target) / times[-1])
            profiler.terminate()
    alone, ratio = statistics.median(times), statistics.median(ratios)
    return Row("", "profile", Sample(ratio * alone), ALLOWED_SLOWDOWN * alone,
               note=f"work beside {title} is {ratio - 1:.1%} slower at 100 Hz")


def run_seconds(*command: object) -> float:
    return timing.stopwatch(lambda: subprocess.run([*map(str, command)], stdin=subprocess.DEVNULL, check=True,
                                                   capture_output=True))


def rows() -> Iterator[Row]:
    for title, cells in BALLAST_CELLS.items():
        with Target(build.haskell("Threads", "-threaded"), "paced", str(ROUNDS), str(cells)) as target:
            target.read_line()
            target.expect("ready")
            yield profiled(target, title)
    command = [heaps.heaps_program(), "maps", RUN_MEGABYTES]
    alone, watched = run_seconds(*command), run_seconds(*product.command("run", "--", *command))
    yield Row("", "run", Sample(watched),
              note=f"{RUN_MEGABYTES} MB of maps take {watched / alone - 1:.0%} longer, with the report")
