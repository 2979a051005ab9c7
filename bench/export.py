"""Measures SQL and exports against their targets: python3 -m bench.export [MEGABYTES]"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import run
from tests.harness import product

MEGABYTES = 400
SERIES_ALLOWED = 3
MEGABYTES_A_SECOND = 200
GROUPING = "SELECT type, count(*) FROM objects GROUP BY type;"


def statement_seconds(pid: int, statements: list[str]) -> list[float]:
    """Against one capture, whose own time is left out."""
    times = []
    with subprocess.Popen(product.command("query", pid, "--json"), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as session:
        assert session.stdin and session.stdout
        for statement in ["SELECT 1;", *statements]:
            start = time.perf_counter()
            print(statement, file=session.stdin, flush=True)
            session.stdout.readline()
            times.append(time.perf_counter() - start)
    return times[1:]


def series_seconds(rows: int) -> float | None:
    """Only counts the rows: with GROUP BY, SQLite would sort them first."""
    if not shutil.which("sqlite3"):
        return None
    start = time.perf_counter()
    subprocess.run(["sqlite3", ":memory:", f"SELECT count(*) FROM generate_series(1, {rows})"], check=True,
                   capture_output=True)
    return time.perf_counter() - start


def main(megabytes: int = MEGABYTES) -> None:
    print(f"{'':32} {'ms / allowed':>18}")
    for heap in run.heaps(["maps", "list"], [megabytes]):
        print(run.describe(heap))
        series = series_seconds(heap.objects)
        first, *later = statement_seconds(heap.pid, [GROUPING] * 4)
        allowed = series and 1000 * SERIES_ALLOWED * series
        print(f"  {'GROUP BY type':30} {run.against(1000 * min(later), allowed)}")
        print(f"  {'the same, building its indexes':30} {run.against(1000 * first, None)}")
        with tempfile.TemporaryDirectory() as folder:
            for name in ["heapsnapshot", "pprof", "dot"]:
                file = Path(folder, f"heap.{name}")
                bounds = ["--limit", 0] if name == "heapsnapshot" else []
                seconds = run.sample(["export", heap.pid, "-o", file, *bounds]).seconds
                size = file.stat().st_size / run.MEGABYTE
                allowed = 1000 * size / MEGABYTES_A_SECOND if bounds else None
                print(f"  {f'{name}, {size:.3f} MB':30} {run.against(1000 * seconds, allowed)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
