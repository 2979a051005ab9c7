"""A full dump of 250,000 stack map records against llvm-readobj."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import timing
from bench.table import Row
from bench.timing import Sample
from tests.harness import llvm, product

FUNCTIONS, CALLS, ROOTS = 10_000, 25, 3
SHARE_ALLOWED = 0.5
FORMS: dict[str, list[str]] = {"text": [], "json": ["--json"], "summary": ["--summary"]}


def timed(command: Sequence[str | Path]) -> Sample:
    def dump() -> None:
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    return timing.median_of(lambda: Sample(timing.stopwatch(dump)))


def rows() -> Iterator[Row]:
    # One table, since llvm-readobj reads no more.
    path = llvm.compiled(llvm.uniform(FUNCTIONS, CALLS, ROOTS), llvm.OLDEST, "-O1")
    theirs, fastest = min((timed([llvm.tool("llvm-readobj", version), "--stackmap", path]).seconds, version)
                          for version in llvm.VERSIONS if shutil.which(f"llvm-readobj-{version}"))
    for name, options in FORMS.items():
        ours = timed(product.command("stackmap", path, *options))
        yield Row("", f"stackmap, {name}", ours, SHARE_ALLOWED * theirs,
                  note=f"{ours.seconds / theirs:.2f} of llvm-readobj {fastest}'s time")
