"""Measures the binding's sizeOf against a walk with ghc-heap: python3 -m bench.binding [OBJECTS]"""

import statistics
import sys
import tempfile
from pathlib import Path

from bench import run
from tests.harness import binding, build

OBJECTS = 10_000_000
TIMES_FASTER = 20
EMPTY_LIST_BYTES = 16


def main(objects: int = OBJECTS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = binding.program(Path(folder), [Path(__file__).with_name("Sizes.hs")], "-O")
        lines = build.output_of(program, str(objects)).splitlines()
    *ours, (walked, walk_seconds) = [(int(size), float(seconds)) for size, seconds in map(str.split, lines)]
    # The walk counts the static end of the list too.
    if any(size != walked - EMPTY_LIST_BYTES for size, _ in ours):
        sys.exit(f"sizeOf and ghc-heap disagree: {lines}")
    seconds = statistics.median(seconds for _, seconds in ours)
    print(f"{objects:,} objects; a walk with ghc-heap takes {1000 * walk_seconds:.0f} ms")
    print(f"  sizeOf, ms / allowed {run.against(1000 * seconds, 1000 * walk_seconds / TIMES_FASTER)}"
          f" {walk_seconds / seconds:.0f} times faster")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
