"""The one table of results."""

import json
from dataclasses import dataclass

from bench.timing import MEGABYTE, Sample
from tests.harness import product

GROWTH_ALLOWED = 1.2
RECORD = product.BINARY.with_name("bench.json")

COLUMNS = {"heap": -8, "MB": 5, "command": -18, "way": -8, "from": -10, "ms": 8, "goal": 7, "GC": 6, "-hT": 6,
           "pause": 6, "peak MB": 7, "B/object": 8, "goal ": 5, "growth": 6, "of peak": 7, "": -1}
LEGEND = f"""\
GC, -hT   the time over that of the heap's own major collection, alone and with a census
pause     the target's, in GC; the goal is 0.3
B/object  the peak beyond a census's copy
growth    of time and of peak memory since the last size, over the heap's; the goal is {GROWTH_ALLOWED}
*         misses its goal
"""


@dataclass
class Row:
    heap: str
    command: str
    sample: Sample | None = None
    allowed: float | None = None  # seconds
    way: str = ""
    source: str = ""
    size: int = 0
    gc: float = 0
    census_gc: float = 0
    pause_allowed: float | None = None
    per_object: float | None = None
    per_object_allowed: float | None = None
    note: str = ""


def marked(value: float | None, digits: int, missed: bool = False) -> str:
    return "" if value is None else f"{value:.{digits}f}{'*' if missed else ' '}"


def exceeds(value: float | None, allowed: float | None) -> bool:
    return value is not None and allowed is not None and value > allowed


class Table:
    """Prints rows as they come. It keeps them beside the executable until that is built again, so that growth
    shows between sizes that were measured in separate runs."""

    def __init__(self) -> None:
        self.rows = self.misses = 0
        self._build = str(product.BINARY.stat().st_mtime_ns)
        recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
        self._earlier: dict[str, list[list[float]]] = recorded.get(self._build, {})
        print(LEGEND)
        self._print([f"{title.strip()} " if width > 0 else title for title, width in COLUMNS.items()])

    def _print(self, cells: list[str]) -> None:
        padded = (cell.rjust(width + 1) if width > 0 else cell.ljust(-width)
                  for cell, width in zip(cells, COLUMNS.values(), strict=True))
        print(" ".join(padded).rstrip(), flush=True)

    def _growth(self, row: Row, sample: Sample) -> list[float | None]:
        """Only over a real step in size: between near ones it would show noise."""
        earlier = self._earlier.setdefault(f"{row.heap} {row.command} {row.way} {row.source}", [])
        smaller = sorted((each for each in earlier if 0 < 2 * each[0] < row.size), key=lambda each: each[0])
        earlier.append([row.size, sample.seconds, sample.peak])
        RECORD.write_text(json.dumps({self._build: self._earlier}))
        if not smaller:
            return [None, None]
        size, *before = smaller[-1]
        return [now / then * size / row.size if then else None
                for now, then in zip([sample.seconds, sample.peak], before)]

    def _figures(self, row: Row, sample: Sample) -> list[str]:
        def over(seconds: float, reference: float) -> float | None:
            return seconds / reference if seconds and reference else None

        return [marked(1000 * sample.seconds, 1, exceeds(sample.seconds, row.allowed)),
                marked(row.allowed and 1000 * row.allowed, 0),
                marked(over(sample.seconds, row.gc), 2),
                marked(over(sample.seconds, row.census_gc), 2),
                marked(over(sample.pause, row.gc), 2, exceeds(sample.pause, row.pause_allowed)),
                marked(sample.peak / MEGABYTE or None, 0),
                marked(row.per_object, 1, exceeds(row.per_object, row.per_object_allowed)),
                marked(row.per_object_allowed, 0),
                *(marked(growth, 2, exceeds(growth, GROWTH_ALLOWED) and bool(row.way))
                  for growth in self._growth(row, sample))]

    def add(self, row: Row) -> None:
        names = [row.heap, marked(row.size / MEGABYTE or None, 0), row.command, row.way, row.source]
        figures = self._figures(row, row.sample) if row.sample else [""] * (len(COLUMNS) - len(names) - 1)
        notes = [row.note, "on disk" if row.sample and row.sample.spooled else ""]
        self.rows += 1
        self.misses += any("*" in figure for figure in figures) or "*" in row.note
        self._print([*names, *figures, "; ".join(filter(None, notes))])
