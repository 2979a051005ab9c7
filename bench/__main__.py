"""Prints the table of heapwright's speed: python3 -m bench [WORD...]

A word is a heap, a size in megabytes, a command, a way or a source. Naming some of a kind gives all cases
with those; a kind that is not named is covered in a sample, unless there is the word "all". The benchmarks
that need no heap run when they are named, or when nothing is.
"""

import argparse
import importlib
import itertools
import sys
import unittest
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bench import heaps
from bench.heaps import GHC_DEBUG, SHAPES, SOURCES, Heap, Skipped
from bench.table import Row, Table
from bench.timing import MEGABYTE, Failure, Sample
from bench.ways import COMMANDS, MAIN_COMMANDS, THREAD_HEAPS, WAYS

SMALL, MEDIUM, LARGE = SIZES = [10, 1000, 8000]
OTHERS = ["overhead", "names", "stackmap", "binding"]  # each is a module here, with a function `rows`
KINDS = {"heap": [*SHAPES], "command": [*COMMANDS, "explore"], "way": [*WAYS],
         "source": [*SOURCES, GHC_DEBUG]}
LARGE_HEAPS = ["maps", "array", "stack"]
EXPLORED_HEAPS = ["maps", "list", "crowd"]


class Case(NamedTuple):
    heap: str
    size: int
    source: str
    way: str
    command: str


def is_possible(case: Case) -> bool:
    if case.command in COMMANDS and COMMANDS[case.command].needs_process and case.source != "live":
        return False
    return not (case.source == GHC_DEBUG and case.command in ["memory", "leaks"])


def sampled(case: Case) -> dict[str, bool]:
    """For each kind, whether the sample has the case. Maps get every command, way and source."""
    is_main = case.command in MAIN_COMMANDS
    is_native = case.source == SHAPES[case.heap].sources[0]
    # Beside a large target there is seldom room for its copy, so most is asked of its core.
    is_of_core = case.source == "core" and case.heap in LARGE_HEAPS and is_main and case.way == "cli"
    if case.size >= LARGE:
        return {"heap": case.heap in LARGE_HEAPS, "command": is_main, "way": case.way == "cli",
                "source": is_of_core or (is_native and case.command == "census")}
    is_broad = case.heap == "maps" or case.size <= SMALL
    is_typical = is_main or case.command in ["explore", "leaks"] or (case.command == "threads"
                                                                     and case.heap in THREAD_HEAPS)
    return {"command": is_typical or is_broad,
            "way": case.way == "cli" or (case.heap == "maps" and (is_main or case.size <= SMALL))
            or (case.way == "explorer" and (case.heap in EXPLORED_HEAPS or case.size <= SMALL)),
            "source": is_native or is_of_core
            or (case.heap == "maps" and case.way == "cli" and (is_main or case.size <= SMALL))}


def cases(words: list[str]) -> Iterator[Case]:
    sizes = sorted(int(word) for word in words if word.isdigit())
    named = {kind: [name for name in names if name in words] for kind, names in KINDS.items()}
    for heap, shape in SHAPES.items():
        possible = sorted({min(size, shape.largest or size) for size in sizes or SIZES
                           if size < LARGE or not shape.largest})
        for size, source, (way, (_, names)) in itertools.product(possible, shape.sources, WAYS.items()):
            for case in (Case(heap, size, source, way, name) for name in names):
                sample = {} if "all" in words else sampled(case)
                fits = (getattr(case, kind) in chosen if chosen else sample.get(kind, True)
                        for kind, chosen in named.items())
                if is_possible(case) and all(fits):
                    yield case


def reference_rows(heap: Heap) -> Iterator[Row]:
    if heap.gc:
        yield Row(heap.name, "its own GC", Sample(heap.gc), size=heap.size, note=f"{heap.objects:,} objects")
        yield Row(heap.name, "its own -hT", Sample(heap.census_gc), size=heap.size)


def heap_rows(heap: Heap, chosen: list[Case]) -> Iterator[Row]:
    heap.census(chosen[0].source)
    yield from reference_rows(heap)
    for case in chosen:
        try:
            for row in WAYS[case.way].measure(heap, case.command, case.source):
                row.way = case.way
                yield row
        except (Skipped, Failure) as reason:
            yield Row(case.heap, case.command, way=case.way, source=case.source, size=heap.size,
                      note=note_of(reason))


def note_of(reason: Exception) -> str:
    return f"{'FAILED' if isinstance(reason, Failure) else 'skipped'}: {reason}"


def all_rows(chosen: Iterable[Case], others: list[str]) -> Iterator[Row]:
    for (name, size), group in itertools.groupby(chosen, lambda case: case[:2]):
        try:
            with heaps.made(name, size) as heap:
                yield from heap_rows(heap, list(group))
        except (Skipped, Failure) as reason:
            yield Row(name, "", size=size * MEGABYTE, note=note_of(reason))
    for name in others:
        try:
            yield from importlib.import_module(f"bench.{name}").rows()
        except (unittest.SkipTest, Failure) as reason:
            yield Row("", name, note=note_of(reason))


def main() -> int:
    kinds = KINDS | {"other": OTHERS}
    listing = "\n".join(f"{kind}: {' '.join(names)}" for kind, names in kinds.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words
    for word in words:
        if not word.isdigit() and word not in ["all", *itertools.chain(*kinds.values())]:
            parser.error(f"{word} is not known; --help lists the words")
    others = [name for name in OTHERS if name in words or not words]
    chosen = cases(words) if not words or set(words) - set(OTHERS) else []
    table, failures = Table(), 0
    for row in all_rows(chosen, others):
        table.add(row)
        failures += row.note.startswith("FAILED")
    print(f"\n{table.rows} rows: {table.misses} miss a goal, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
