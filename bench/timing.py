"""Times commands, and the plain operations that some of them are compared with."""

import json
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from tests.harness import product

MEGABYTE = 1_000_000
PATIENCE = 900
MOST_RUNS = 7
SECONDS_FOR_REPEATS = 1.5
SLOW_SECONDS = 3

Value = TypeVar("Value")


class Sample(NamedTuple):
    seconds: float
    pause: float = 0
    peak: float = 0
    spooled: float = 0
    objects: float = 0  # of a census, as is the size
    size: float = 0


class Failure(Exception):
    """A command did not give a whole answer."""


def run_once(command: Sequence[str | Path]) -> Sample:
    """The command prints lines of JSON, or one object. It may give its own `library_seconds`."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=errors) as child:
            assert child.stdout
            output = child.stdout.read().decode()
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise Failure(errors.read().decode().strip() or f"status {os.waitstatus_to_exitcode(status)}")
    answer = json.JSONDecoder().raw_decode(output)[0] if output else {}
    target, total = answer.get("target", {}), answer.get("total")
    counted = (total["objects"], total["bytes"]) if isinstance(total, dict) else ()
    return Sample(answer.get("library_seconds", seconds), target.get("pause_ms", 0) / 1000,
                  usage.ru_maxrss * 1024, target.get("spooled", False), *counted)


def median_of(once: Callable[[], Sample]) -> Sample:
    """Slow things vary less, and are repeated less. A first run does not count, just as the first collection
    does not: a virtual machine's host may have to supply its memory."""
    once()
    samples = [once()]
    first = samples[0].seconds
    runs = min(MOST_RUNS, max(3 * (first < SLOW_SECONDS), int(SECONDS_FOR_REPEATS / first))) | 1
    samples += [once() for _ in range(runs - 1)]
    return Sample._make(statistics.median(figures) for figures in zip(*samples))


def heapwright(*arguments: object) -> Sample:
    return median_of(lambda: run_once(product.command(*arguments, "--json")))


def stopwatch(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def apart(function: Callable[..., Value], *arguments: object) -> Value:
    """In another process, because each later child inherits this one's peak memory as its own."""
    with ProcessPoolExecutor(1) as other:
        return other.submit(function, *arguments).result()


def plain_copy_seconds(size: int) -> float:
    """Copies into fresh huge pages, the fastest memory that a capture can get."""
    part = min(size, 1000 * MEGABYTE)
    source = b"\1" * part
    start = time.perf_counter()
    copy = mmap.mmap(-1, part, flags=mmap.MAP_PRIVATE)
    copy.madvise(mmap.MADV_HUGEPAGE)
    copy.write(source)
    return (time.perf_counter() - start) * size / part


def plain_write_seconds(path: Path, size: int) -> float:
    """Synced, since a snapshot is on the disk before it replaces an older one."""
    chunk = os.urandom(1 << 20)
    start = time.perf_counter()
    with open(path, "wb", buffering=0) as file:
        for _ in range(size // len(chunk) + 1):
            file.write(chunk)
        os.fdatasync(file.fileno())
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds
