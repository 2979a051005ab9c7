"""ghc-debug's snapshot format, apart from the product: writes a small one, and lists a real one's statics."""

import io
import struct
from collections import Counter
from collections.abc import Sequence

from tests.harness import build

FIXTURES = build.ROOT.parent / "shared/fixtures/ghc-debug"

HEAP = 0x4200004000
CELL_INFO, END_INFO, END = 0x401018, 0x401038, 0x500000
CELL = 24
LIST_TABLES = [(CELL_INFO, (1, 1, 5, 0), "Cell"), (END_INFO, (0, 1, 3, 1), "End")]


def blob(contents: bytes) -> bytes:
    return struct.pack(">I", len(contents)) + contents


def pointer(address: int) -> bytes:
    return struct.pack("<Q", address)


def list_blocks(cells: int, size: int = 4096) -> list[bytes]:
    words = memoryview(heap := bytearray(-(-cells * CELL // size) * size)).cast("Q")
    for index in range(cells):
        words[3 * index] = CELL_INFO
        words[3 * index + 1] = HEAP + CELL * (index - 1) + 1 if index else END + 2
    return [b"\0\0" + pointer(HEAP + at) + blob(heap[at:at + size]) for at in range(0, len(heap), size)]


def list_snapshot(cells: int, short_version: bool = False,
                  more: Sequence[tuple[int, bytes, bytes]] = ()) -> bytes:
    """A list of so many cells of Main.Cell. Release 0.5 wrote the short version."""
    blocks = list_blocks(cells)
    one = struct.pack(">H", 1)
    records = [(1, b"", struct.pack(">II", 906, 7) + (b"" if short_version else b"\0\1")),
               (14, b"", b"".join([struct.pack(">Q", len(blocks)), *blocks])),
               (4, b"", struct.pack(">Q", 1) + pointer(HEAP + CELL * (cells - 1))),
               (5, one + pointer(END), blob(pointer(END_INFO) + bytes(8))), *more]
    for info, table, name in LIST_TABLES:
        records.append((6, one + pointer(info), blob(struct.pack("<4I", *table))))
        records.append((11, pointer(info), b"".join(struct.pack(">Q", len(part)) + part.encode()
                                                    for part in ("main", "Main", name))))
    encoded = [blob(struct.pack(">I", number) + asked) + answer for number, asked, answer in records]
    return b"".join([struct.pack(">IQ", 0, len(records)), *encoded])


def static_constructors(snapshot: bytes) -> Counter[str]:
    """How many static closures the file has of each "package:Module:Name"."""
    stream = io.BytesIO(snapshot[4:])

    def number(size: int) -> int:
        return int.from_bytes(stream.read(size), "big")

    def take_blob() -> bytes:
        return stream.read(number(4))

    headers, names = [], {}
    for _ in range(number(8)):
        request = take_blob()
        match request[3]:
            case 1:
                stream.read(10)
            case 4 | 9:
                stream.read(8 * number(8))
            case 5:
                headers.append(take_blob()[:8])
            case 6 | 7 | 16:
                take_blob()
            case 11:
                names[request[4:]] = ":".join(stream.read(number(8)).decode() for _ in range(3))
            case 12:
                [take_blob() for _ in range(number(4))]
            case 14 | 15:
                [(stream.read(10), take_blob()) for _ in range(number(8) if request[3] == 14 else 1)]
            case 17:
                stream.read(8 * number(1))
    return Counter(names[header] for header in headers if header in names)
