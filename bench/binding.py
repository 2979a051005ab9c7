"""The binding's sizeOf against a walk with ghc-heap."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.table import Row
from bench.timing import Failure, Sample
from tests.harness import binding, build

OBJECTS = 10_000_000
TIMES_FASTER = 20
EMPTY_LIST_BYTES = 16


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        program = binding.program(Path(folder), [Path(__file__).with_name("Sizes.hs")], "-O")
        lines = build.output_of(program, str(OBJECTS)).splitlines()
    *ours, (walked, walk_seconds) = [(int(size), float(seconds)) for size, seconds in map(str.split, lines)]
    # The walk counts the static end of the list too.
    if any(size != walked - EMPTY_LIST_BYTES for size, _ in ours):
        raise Failure(f"sizeOf and ghc-heap disagree: {lines}")
    seconds = statistics.median(seconds for _, seconds in ours)
    yield Row("", "sizeOf", Sample(seconds), walk_seconds / TIMES_FASTER,
              note=f"{OBJECTS:,} objects, {walk_seconds / seconds:.0f} times as fast as ghc-heap")
