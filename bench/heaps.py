"""The heaps that are measured, and the kinds of target that each can be read from."""

import re
import shutil
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench import timing
from bench.timing import MEGABYTE, PATIENCE
from tests.e2e import ghc_debug
from tests.e2e.saved import kernel_core
from tests.harness import build, product, workloads
from tests.harness.process import Target

FOLDER = Path(__file__).parent
TIMED = ["+RTS", "-hT", "-i1000000", "-I0", "--disable-delayed-os-memory-return"]
SMALL_BYTES = 20 * MEGABYTE

# Saved and compressed are snapshots. This is the order of use, since a core ends its process.
SOURCES = ["live", "saved", "compressed", "core"]
GHC_DEBUG = "ghc-debug"


class Shape(NamedTuple):
    what: str  # a type that it has many of
    shared: float = 0  # the share of its objects that have several referrers
    edges_into_shared: float = 0  # for each object
    peak: float = 2.2  # the memory that building it takes, in heaps
    largest: int | None = None  # megabytes, if it cannot be made at every size
    sources: list[str] = SOURCES


# Most are in Heaps.hs. The shares are from SQL on `edges`.
SHAPES = {
    "maps": Shape("Order"),
    "list": Shape("I#"),
    "graph": Shape("Node", 0.82, 2.82, peak=3.3),
    "workers": Shape("TSO", 0.17, 0.51),
    "bytes": Shape("ARR_WORDS", peak=1.1),
    "array": Shape("Taken", peak=1.7),
    "ring": Shape("Link", 1, 2),
    "texts": Shape("ARR_WORDS", peak=2.5),
    "crowd": Shape("TSO", 0.19, 0.80, peak=2.9),
    "stack": Shape("Visit", peak=1.5),
    "compiler": Shape("THUNK", 0.21, 0.79, peak=3, largest=400),
    "pandoc": Shape("THUNK", largest=10),
    "cells": Shape("Cell", peak=4, largest=250, sources=[GHC_DEBUG]),
}


class Skipped(Exception):
    """This machine cannot make the heap or the file."""


@dataclass
class Heap:
    name: str
    shape: Shape
    megabytes: int  # as asked for
    folder: Path
    process: Target | None = None
    gc: float = 0  # seconds, as is the next; 0 where the target cannot say
    census_gc: float = 0
    objects: int = 0
    size: int = 0
    files: dict[str, Path] = field(default_factory=dict)
    censuses: dict[str, timing.Sample] = field(default_factory=dict)  # by source

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL_BYTES

    @property
    def is_bulk(self) -> bool:
        """Then a collection has next to nothing to do, and is no measure."""
        return self.name == "bytes"

    def target(self, source: str) -> str:
        """The name that heapwright takes. Files are made on first use."""
        if source == "live":
            assert self.process
            return str(self.process.pid)
        if source not in self.files:
            self.files[source] = self._save(source)
        return str(self.files[source])

    def _save(self, source: str) -> Path:
        assert self.process
        while self.files:
            self.files.popitem()[1].unlink()
        if shutil.disk_usage(self.folder).free < 3 * self.megabytes * MEGABYTE:
            raise Skipped(f"{self.folder} has no room for the file")
        if source == "core":
            try:
                return kernel_core(self.process)
            except unittest.SkipTest as reason:
                raise Skipped(reason) from None
        path = self.folder / ("saved.zst" if source == "compressed" else "saved")
        timing.run_once(product.command("snapshot", self.process.pid, "-o", path, "--json"))
        return path

    def census(self, source: str) -> timing.Sample:
        """Other commands are compared with it. The first one also counts the heap."""
        if source not in self.censuses:
            sample = self.censuses[source] = timing.heapwright("census", self.target(source))
            self.objects, self.size = int(sample.objects), int(sample.size)
        return self.censuses[source]


def heaps_program() -> Path:
    return build.haskell(FOLDER / "Heaps.hs", "-threaded")


def compiler_command(types: int, folder: Path) -> workloads.Command:
    """The distribution's own compiler, which builds the plugin first. It holds 50 MB, and 0.2 for a type."""
    for name in ["Halt.hs", "Support.hs"]:
        shutil.copy(FOLDER / name, folder)
    record = "data T{0} = A{0} Int String | B{0} [T{0}] deriving (Eq, Ord, Read, Show)\n"
    records = "".join(record.format(n) for n in range(types))
    (folder / "Types.hs").write_text(f"{{-# OPTIONS_GHC -fplugin=Halt #-}}\nmodule Types where\n{records}")
    helper = folder / "census.o"
    build.output_of(build.ghc(), "-c", "-fPIC", FOLDER / "Halt.c", "-o", helper)
    return [build.ghc(), "-v0", "-dynamic", "-package", "ghc", f"-i{folder}", helper, folder / "Types.hs",
            *TIMED]


def write_cells(path: Path, megabytes: int) -> None:
    path.write_bytes(ghc_debug.list_snapshot(megabytes * MEGABYTE // ghc_debug.CELL))


def start(heap: Heap) -> None:
    megabytes = heap.megabytes
    if heap.name == "cells":
        heap.files[GHC_DEBUG] = heap.folder / GHC_DEBUG
        timing.apart(write_cells, heap.files[GHC_DEBUG], megabytes)
    elif heap.name == "pandoc":
        heap.process = Target(*workloads.pandoc(documents=300))
        heap.process.wait_for_work(0.5)
        # Stopped, it keeps its size, and leaves all cores to heapwright as the others do.
        heap.process.stop()
    else:
        heap.process = Target(*(compiler_command(megabytes, heap.folder) if heap.name == "compiler"
                                else [heaps_program(), heap.name, str(megabytes), *TIMED]))
        times = heap.process.read_numbers(PATIENCE)
        heap.gc, heap.census_gc = times["gc"], times["census_gc"]


@contextmanager
def made(name: str, megabytes: int) -> Iterator[Heap]:
    shape = SHAPES[name]
    available = 1024 * int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0])
    if (needed := shape.peak * megabytes * MEGABYTE) > available:
        raise Skipped(f"collecting it takes {needed / 1e9:.0f} GB, and {available / 1e9:.0f} are free")
    build.CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build.CACHE) as folder:
        heap = Heap(name, shape, megabytes, Path(folder))
        try:
            start(heap)
            yield heap
        finally:
            if heap.process:
                heap.process.close()
