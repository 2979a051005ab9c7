"""Measures a full dump of 250,000 stack map records against llvm-readobj: python3 -m bench.stackmap"""

import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from bench.run import against
from tests.harness import llvm, product

FUNCTIONS, CALLS, ROOTS = 10_000, 25, 3
RUNS = 5
SHARE_ALLOWED = 0.5
FORMS: dict[str, list[str]] = {"text": [], "json": ["--json"], "summary": ["--summary"]}


def milliseconds(command: Sequence[str | Path]) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(RUNS))


def main() -> None:
    # One table, since llvm-readobj reads no more.
    path = llvm.compiled(llvm.uniform(FUNCTIONS, CALLS, ROOTS), llvm.OLDEST, "-O1")
    theirs = {version: milliseconds([llvm.tool("llvm-readobj", version), "--stackmap", path])
              for version in llvm.VERSIONS if shutil.which(f"llvm-readobj-{version}")}
    table, = product.ask("stackmap", path, "--summary")["tables"]
    print(f"stack maps: {table['bytes'] / 1e6:.0f} MB, {table['record_count']:,} records"
          + "".join(f", llvm-readobj {version} {taken:.0f} ms" for version, taken in theirs.items()))
    allowed = SHARE_ALLOWED * min(theirs.values())
    for name, options in FORMS.items():
        ours = milliseconds(product.command("stackmap", path, *options))
        print(f"  {name:8} {against(ours, allowed)}", flush=True)


if __name__ == "__main__":
    main()
