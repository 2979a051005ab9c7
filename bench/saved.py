"""Measures cores and snapshots against the collector of the same heap: python3 -m bench.saved [MEGABYTES]"""

import os
import sys
import time
from pathlib import Path

from bench.run import BUILD_PATIENCE, MEGABYTE, against, median_sample, sample
from tests.e2e import ghc_debug
from tests.e2e.saved import kernel_core
from tests.harness import build
from tests.harness.process import Target

GCS_ALLOWED = 0.5
WRITES_ALLOWED = 1.5
GHC_DEBUG_RATE = 500 * MEGABYTE
RUNS = 3


def plain_write_seconds(path: Path, size: int) -> float:
    chunk = os.urandom(1 << 20)
    start = time.perf_counter()
    with open(path, "wb", buffering=0) as file:
        for _ in range(size // len(chunk)):
            file.write(chunk)
        # A snapshot is on the disk before it replaces an older one.
        os.fdatasync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def report(name: str, seconds: float, allowed: float | None) -> None:
    print(f"  {name:28} {against(1000 * seconds, allowed and 1000 * allowed)}".rstrip(), flush=True)


def census_seconds(path: Path) -> float:
    return median_sample(["census", path], RUNS).seconds


def measure_snapshots(target: Target, gc: float) -> None:
    saved = target.folder / "saved"
    writes, plain = [], []
    for _ in range(RUNS):
        saved.unlink(missing_ok=True)
        writes.append(sample(["snapshot", target.pid, "-o", saved]))
        plain.append(plain_write_seconds(target.folder / "plain", saved.stat().st_size))
    report("snapshot", min(each.seconds for each in writes), WRITES_ALLOWED * min(plain))
    report("its pause", min(each.pause for each in writes), None)
    report("a live census's pause", median_sample(["census", target.pid], RUNS).pause, None)
    report("census of a snapshot", census_seconds(saved), GCS_ALLOWED * gc)
    saved.unlink()


def main(megabytes: int = 1000) -> None:
    program = build.haskell(build.ROOT / "bench/Heaps.hs", "-threaded")
    with Target(program, "maps", str(megabytes), "+RTS", "-hT", "-i1000000") as target:
        gc = target.read_numbers(BUILD_PATIENCE)["gc"]
        print(f"saved images of maps: {megabytes} MB, GC {1000 * gc:.1f} ms; ms / allowed")
        measure_snapshots(target, gc)
        report("census of a core", census_seconds(kernel_core(target)), GCS_ALLOWED * gc)
        theirs = target.folder / "ghc-debug"
        size = theirs.write_bytes(ghc_debug.list_snapshot(min(megabytes, 200) * MEGABYTE // ghc_debug.CELL))
        report("census of a ghc-debug file", census_seconds(theirs), size / GHC_DEBUG_RATE)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
