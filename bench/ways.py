"""Each command with its goal, through the command line, the library and the explorer."""

import functools
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bench import timing
from bench.heaps import GHC_DEBUG, Heap
from bench.table import Row
from bench.timing import MEGABYTE, PATIENCE, Failure, Sample
from tests.harness import build, product
from tests.harness.explorer import Explorer

SMALL_HEAP_SECONDS = 0.050
CLICK_SECONDS = 0.100
PAUSE_GCS = 0.3
SAVED_CENSUS_GCS = 0.5
CENSUSES_FOR_MEMORY = 1.2
COPIES_ALLOWED = WRITES_ALLOWED = 1.5
SERIES_ALLOWED = 3
EXPORT_RATE = 200 * MEGABYTE
GHC_DEBUG_RATE = 500 * MEGABYTE

GROUPING = "SELECT type, count(*) FROM objects GROUP BY type;"
OBJECT_VIEW = ["matches", "value", "fields", "dominated", "paths", "referrers"]
MAIN_COMMANDS = ["census", "retained", "why", "overview"]
THREAD_HEAPS = ["workers", "crowd", "stack"]


class Command(NamedTuple):
    words: str  # with {target}, {what} and {file}
    gcs: float | None = None  # its goal, if that is a multiple of the collection
    bounded_memory: bool = False
    needs_process: bool = False


COMMANDS = {
    "census": Command("census {target}"),
    "retained": Command("retained {target}", 2, bounded_memory=True),
    "why": Command("why {target} {what}", 2, bounded_memory=True),
    "overview": Command("{target}", 3, bounded_memory=True),
    "threads": Command("threads {target}"),
    "leaks": Command("leaks {target}", 3),
    "memory": Command("memory {target}"),
    "show": Command("show {target} {what}"),
    "check": Command("check {target} --max-live 1000G --max-count {what}=1000000000000"),
    "diff": Command("diff {target} {target}", 6),
    "watch": Command("watch {target} --duration 1ms", needs_process=True),
    "query": Command("query {target}"),
    "snapshot": Command("snapshot {target} -o {file}"),
    "compress": Command("snapshot {target} -o {file} --compress"),
    "redact": Command("snapshot {target} -o {file} --redact"),
    "heapsnapshot": Command("export {target} -o {file} --format heapsnapshot --limit 0"),
    "html": Command("export {target} -o {file} --format html"),
    "pprof": Command("export {target} -o {file} --format pprof"),
    "dot": Command("export {target} -o {file} --format dot"),
}


def census_goal(heap: Heap, source: str) -> float:
    if source == GHC_DEBUG:
        return heap.files[source].stat().st_size / GHC_DEBUG_RATE
    return {"live": heap.census_gc / 2, "compressed": 0}.get(source, SAVED_CENSUS_GCS * heap.gc)


def goal(heap: Heap, name: str, source: str) -> float | None:
    """Wherever one is in collections, a plain copy of a heap that is all bytes will do too."""
    if heap.is_small and source != "compressed":
        return SMALL_HEAP_SECONDS if name in MAIN_COMMANDS else None
    if name == "memory":
        return CENSUSES_FOR_MEMORY * heap.census(source).seconds
    gcs = 1 if name == "threads" and heap.name in THREAD_HEAPS else COMMANDS[name].gcs
    if name != "census" and not gcs or source == "compressed":
        return None
    seconds = gcs * heap.gc if gcs else census_goal(heap, source)
    return max(seconds, copy_allowance(heap)) or None


@functools.cache
def copy_seconds(size: int) -> float:
    return timing.median_of(lambda: Sample(timing.apart(timing.plain_copy_seconds, size))).seconds


def copy_allowance(heap: Heap) -> float:
    return COPIES_ALLOWED * copy_seconds(heap.size) if heap.is_bulk else 0


def row_of(heap: Heap, name: str, source: str, sample: Sample, allowed: float | None = None) -> Row:
    row = Row(heap.name, name, sample, allowed, source=source, size=heap.size)
    if heap.is_bulk:
        missed = "*" * (not heap.is_small and sample.pause > copy_allowance(heap))
        return replace(row, note=f"paused {1000 * sample.pause:.0f} ms{missed}" if sample.pause else "")
    row.gc, row.census_gc = heap.gc, heap.census_gc
    if heap.is_small or not sample.peak:
        return row
    row.pause_allowed = PAUSE_GCS * heap.gc
    # A census keeps the copy, which has the blocks' slack too, and two bits for each of its words.
    row.per_object = (sample.peak - heap.census(source).peak * 32 / 33) / heap.objects
    if name in COMMANDS and COMMANDS[name].bounded_memory:
        row.per_object_allowed = 12 + 40 * heap.shape.shared + 4 * heap.shape.edges_into_shared
    return row


def series_seconds(rows: int) -> float:
    """Only counts the rows: with GROUP BY, SQLite would sort them first."""
    statement = f"SELECT count(*) FROM generate_series(1, {rows})"
    return timing.stopwatch(lambda: build.output_of("sqlite3", ":memory:", statement))


def statements(heap: Heap, source: str) -> Iterator[Row]:
    """Against one capture, whose own time is left out."""
    with subprocess.Popen(product.command("query", heap.target(source), "--json"), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as session:
        def seconds(statement: str) -> float:
            assert session.stdin and session.stdout
            start = time.perf_counter()
            print(statement, file=session.stdin, flush=True)
            if not session.stdout.readline():
                raise Failure("the session ended")
            return time.perf_counter() - start

        _, first, again = map(seconds, ["SELECT 1;", GROUPING, GROUPING])
    allowed = SERIES_ALLOWED * series_seconds(heap.objects) if shutil.which("sqlite3") else None
    yield row_of(heap, "query, GROUP BY", source, Sample(first), allowed)
    yield row_of(heap, "query, again", source, Sample(again), allowed)


def command_line(heap: Heap, name: str, source: str) -> Iterator[Row]:
    if name == "query":
        yield from statements(heap, source)
        return
    file = heap.folder / "output"
    words = [word.format(target=heap.target(source), what=heap.shape.what, file=file)
             for word in COMMANDS[name].words.split()]

    def once() -> Sample:
        file.unlink(missing_ok=True)
        return timing.run_once(product.command(*words, "--json"))

    sample = heap.census(source) if name == "census" else timing.median_of(once)
    row = row_of(heap, name, source, sample, goal(heap, name, source))
    if name == "diff":
        row.pause_allowed = None
    if file.exists():
        size = file.stat().st_size
        file.unlink()
        row.note = "; ".join(filter(None, [row.note, f"writes {size / MEGABYTE:.1f} MB"]))
        if name == "snapshot" and source == "live" and not heap.is_small:
            row.allowed = WRITES_ALLOWED * timing.plain_write_seconds(file, size)
        elif name == "heapsnapshot" and not heap.is_small and not heap.is_bulk:
            row.allowed = size / EXPORT_RATE
    yield row


@functools.cache
def library_client() -> Path:
    build.output_of("cmake", "--build", product.BINARY.parent, "--target", "library_client")
    return product.BINARY.with_name("library_client")


def library(heap: Heap, name: str, source: str) -> Iterator[Row]:
    command = [str(library_client()), heap.target(source), name, heap.shape.what]
    sample = timing.median_of(lambda: timing.run_once(command))
    yield row_of(heap, name, source, sample, goal(heap, name, source))


def views(page: Explorer, what: str) -> Iterator[tuple[str, list[str], object]]:
    """A title, the questions that the page asks for it, and their subject. The tabs' answers come with the
    page, and so are part of the start."""
    yield "why, a type", ["paths", "matches"], what
    yield "why, a kind", ["paths", "matches"], "CONSTR"
    yield "top objects", ["dominated"], None
    yield "largest object", OBJECT_VIEW, page.ask("dominated")["rows"][0]["address"]
    yield "deepest object", OBJECT_VIEW, page.ask("paths", what)["paths"][0]["steps"][-1]["address"]


def explorer(heap: Heap, _: str, source: str) -> Iterator[Row]:
    """Each click is timed once, since the server keeps what it has worked out."""
    start = time.perf_counter()
    with Explorer(heap.target(source), patience=PATIENCE) as page:
        seconds = time.perf_counter() - start
        peak, = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{page.pid}/status").read_text())
        yield row_of(heap, "explore", source, Sample(seconds, peak=1024 * int(peak)))
        for title, questions, what in views(page, heap.shape.what):
            start = time.perf_counter()
            for question in questions:
                if error := page.ask(question, what).get("error"):
                    raise Failure(error)
            yield row_of(heap, title, source, Sample(time.perf_counter() - start), CLICK_SECONDS)


class Way(NamedTuple):
    measure: Callable[[Heap, str, str], Iterator[Row]]
    commands: list[str]


WAYS = {
    "cli": Way(command_line, list(COMMANDS)),
    "library": Way(library, ["census", "retained", "why", "overview", "threads", "leaks", "memory", "show"]),
    "explorer": Way(explorer, ["explore"]),
}
