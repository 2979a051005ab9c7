"""Measures heapwright against the collector of the same heap: python3 -m bench.run [WORD...]

A word is a heap, a size in megabytes or a command; naming some of a kind leaves out the others.
"""

import argparse
import json
import mmap
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from tests.harness import build, product, workloads
from tests.harness.process import Target

MEGABYTE = 1_000_000
SIZES = [10, 1000]
SMALL_HEAP_SECONDS = 0.050
PAUSE_GCS = 0.3
COPIES_ALLOWED = 1.5
BUILD_PATIENCE = 900


class Shape(NamedTuple):
    """A heap of Heaps.hs. The shares of its objects are for the memory allowance."""
    what: str
    shared_objects: float = 0
    edges_into_shared: float = 0
    bulk: bool = False


SHAPES = {
    "maps": Shape("Order"),
    "list": Shape("I#"),
    # With three random edges a node, 82 % of the reachable nodes have several referrers.
    "graph": Shape("Node", shared_objects=0.82, edges_into_shared=2.82),
    # Of a thread's twelve objects, the TSO and its MVar have two and three referrers.
    "threads": Shape("TSO", shared_objects=2 / 12, edges_into_shared=5 / 12),
    "bytes": Shape("ARR_WORDS", bulk=True),
}


@dataclass
class Heap:
    name: str
    pid: int
    shape: Shape
    small: bool
    objects: int = 0
    size: int = 0
    gc: float = 0
    census_gc: float = 0
    copy: float = 0
    copied: float = 0


class Command(NamedTuple):
    arguments: Callable[[Heap], list[object]]
    seconds_allowed: Callable[[Heap], float]
    bounded_memory: bool = True


COMMANDS = {
    "census": Command(lambda heap: ["census", heap.pid], lambda heap: heap.census_gc / 2,
                      bounded_memory=False),
    "retained": Command(lambda heap: ["retained", heap.pid], lambda heap: 2 * heap.gc),
    "why": Command(lambda heap: ["why", heap.pid, heap.shape.what], lambda heap: 2 * heap.gc),
    "overview": Command(lambda heap: [heap.pid], lambda heap: 3 * heap.gc),
}


class Sample(NamedTuple):
    seconds: float
    pause: float
    peak: float


def sample(arguments: list[object]) -> Sample:
    start = time.perf_counter()
    with subprocess.Popen(product.command(*arguments, "--json"), stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"heapwright {arguments} failed")
    return Sample(seconds, json.loads(output)["target"]["pause_ms"] / 1000, usage.ru_maxrss * 1024)


def median_sample(arguments: list[object], runs: int) -> Sample:
    samples = [sample(arguments) for _ in range(runs)]
    return Sample._make(statistics.median(figures) for figures in zip(*samples))


def plain_copy_seconds(size: int) -> float:
    """Copies into fresh huge pages, the fastest memory that a capture can get."""
    source = b"\1" * size
    start = time.perf_counter()
    copy = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    copy.madvise(mmap.MADV_HUGEPAGE)
    copy.write(source)
    return time.perf_counter() - start


def measured(heap: Heap) -> Heap:
    total = product.census(heap.pid)["total"]
    heap.objects, heap.size = total["objects"], total["bytes"]
    # A census keeps the copy, which has the blocks' slack too, and two bits for each of its words.
    heap.copied = sample(["census", heap.pid]).peak * 32 / 33
    if heap.shape.bulk:
        # In another process, because each heapwright inherits this one's peak memory as its own.
        with ProcessPoolExecutor(1) as other:
            heap.copy = other.submit(plain_copy_seconds, heap.size).result()
    return heap


def heaps(names: Iterable[str], sizes: list[int]) -> Iterator[Heap]:
    """Each heap's process lives until the next is asked for."""
    program = build.haskell(build.ROOT / "bench/Heaps.hs", "-threaded")
    for name in names:
        if name == "pandoc":
            with Target(*workloads.pandoc(documents=300)) as target:
                target.wait_for_work(0.5)
                # Stopped, it keeps its size, and leaves both cores to heapwright as the others do.
                target.stop()
                yield measured(Heap(name, target.pid, Shape("THUNK"), small=True))
            continue
        for size in sizes:
            with Target(program, name, str(size), "+RTS", "-hT", "-i1000000") as target:
                times = target.read_numbers(BUILD_PATIENCE)
                yield measured(Heap(name, target.pid, SHAPES[name], small=size <= SIZES[0], gc=times["gc"],
                                    census_gc=times["census_gc"]))


def against(value: float, allowed: float | None) -> str:
    if allowed is None:
        return f"{value:8.1f}{'':15}"
    return f"{value:8.1f} /{allowed:8.1f} {'ok  ' if value <= allowed else 'MISS'}"


def row(heap: Heap, command: Command) -> str:
    result = median_sample(command.arguments(heap), runs=9 if heap.small else 3)
    floor = COPIES_ALLOWED * heap.copy
    seconds = SMALL_HEAP_SECONDS if heap.small else max(command.seconds_allowed(heap), floor)
    pause = None if heap.small else 1000 * max(PAUSE_GCS * heap.gc, floor)
    cells = [against(1000 * result.seconds, 1000 * seconds), against(1000 * result.pause, pause)]
    in_gcs = heap.gc and not heap.shape.bulk
    cells += [f"{value / heap.gc:8.2f}" if in_gcs else " " * 8 for value in (result.seconds, result.pause)]
    cells.append(f"{result.peak / MEGABYTE:8.0f}")
    if not heap.small and not heap.shape.bulk:
        extra = (result.peak - heap.copied) / heap.objects
        allowed = 12 + 40 * heap.shape.shared_objects + 4 * heap.shape.edges_into_shared
        cells.append(against(extra, allowed if command.bounded_memory else None))
    return " ".join(cells).rstrip()


def describe(heap: Heap) -> str:
    text = f"{heap.name}: {heap.size / MEGABYTE:.0f} MB, {heap.objects:,} objects"
    times = {"GC": heap.gc, "GC with -hT": heap.census_gc, "plain copy": heap.copy}
    return text + "".join(f", {name} {1000 * seconds:.1f} ms" for name, seconds in times.items() if seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    all_heaps = [*SHAPES, "pandoc"]
    if unknown := [word for word in words if word not in [*all_heaps, *COMMANDS] and not word.isdigit()]:
        parser.error(f"{unknown[0]} is none of {', '.join([*all_heaps, *COMMANDS])}")

    def chosen(names: Iterable[str]) -> list[str]:
        return [name for name in names if name in words] or list(names)

    print(f"{'':10} {'ms / allowed':>18}      {'pause ms / allowed':>18}      {'GCs':>8} {'pause':>8} "
          f"{'peak MB':>8} {'extra B/object':>18}")
    for heap in heaps(chosen(all_heaps), [int(word) for word in words if word.isdigit()] or SIZES):
        print(describe(heap))
        for name in chosen(COMMANDS):
            print(f"  {name:8} {row(heap, COMMANDS[name])}", flush=True)


if __name__ == "__main__":
    main()
