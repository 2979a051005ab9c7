"""Stands in for ghc-debug's stub: gives recorded replies, and notes whatever would have harmed a program."""

import io
import socket
import struct
import threading
from collections.abc import Iterator

from tests.e2e import ghc_debug
from tests.harness.process import PATIENCE

VERSION, PAUSE, RESUME, ROOTS, OBJECT, TABLE, FRAME, SAVED = 1, 2, 3, 4, 5, 6, 7, 9
CONSTRUCTOR, SOURCE, BLOCKS, BLOCK, ARGUMENTS = 11, 12, 14, 15, 16
CONTINUES, ALREADY_PAUSED, NOT_PAUSED = 1, 0x101, 0x102

# By a request's number and arguments.
Replies = dict[tuple[int, bytes], bytes]


def _key(request: bytes) -> tuple[int, bytes]:
    number, arguments = int.from_bytes(request[:4], "big"), request[4:]
    if number == FRAME:
        arguments = struct.pack("<Q", int.from_bytes(arguments[:8], "little")
                                + int.from_bytes(arguments[8:], "big"))
    return number, arguments


def _requests(stream: io.BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    while length := stream.read(4):
        yield _key(stream.read(int.from_bytes(length, "big")))


def recorded(client: bytes, stub: bytes) -> Replies:
    """From every byte that each side sent."""
    replies, frames = {}, io.BytesIO(stub)
    for request in _requests(io.BytesIO(client)):
        parts, status = [], CONTINUES
        while status == CONTINUES:
            length, status = struct.unpack(">IH", frames.read(6))
            parts.append(frames.read(length))
        replies[request] = b"".join(parts)
    return replies


def list_program(cells: int) -> Replies:
    """The program of ghc_debug.list_snapshot. Its first group is only to be had by an address."""
    pointer, blob, one = ghc_debug.pointer, ghc_debug.blob, b"\0\1"
    group = 3 * 4096  # no cell lies across two of these
    first, *rest = ghc_debug.list_blocks(cells, group)
    replies = {(VERSION, b""): struct.pack(">IIBB", 906, 7, 0, 1),
               (BLOCKS, b""): b"".join(rest),
               (BLOCK, pointer(ghc_debug.HEAP + group - ghc_debug.CELL)): first,
               (ROOTS, b""): pointer(ghc_debug.HEAP + ghc_debug.CELL * (cells - 1)),
               (SAVED, b""): b"",
               (TABLE, one + pointer(ghc_debug.HEAP + ghc_debug.CELL * (cells - 1) + 8)):
                   blob(bytes(8) + pointer(ghc_debug.CELL_INFO)),
               (OBJECT, one + pointer(ghc_debug.END)): blob(pointer(ghc_debug.END_INFO) + bytes(8))}
    for info, table, name in ghc_debug.LIST_TABLES:
        replies[TABLE, one + pointer(info)] = blob(struct.pack("<4I", *table))
        replies[CONSTRUCTOR, pointer(info)] = blob(f"main:Main.{name}".encode())
    return replies


def with_runtime(replies: Replies, blocks: int) -> Replies:
    """Adds what leads from the first root, a thread of GHC 9.6's, to a count of so many blocks."""
    def peek(address: int, word: int, before: int = 0) -> Replies:
        asked = b"\0\1" + ghc_debug.pointer(address + 8)
        return {(TABLE, asked): ghc_debug.blob(struct.pack("<QQ", before, word))}

    capability, page, young, old, info = 0x600000, 0x700000, 0x800000, 0x800170, 0x402010
    thread, descriptor = struct.unpack_from("<Q", replies[ROOTS, b""])[0], ghc_debug.HEAP - 0x3F00
    words = {thread: info, info - 8: 52, thread + 72: capability, capability + 904: page + 64,
             page + 64: descriptor, descriptor + 32: young, young + 120: old, old + 120: old}
    words |= {generation + count: 0 for generation in (young, old) for count in (16, 40, 72)}
    words |= {old + 16: blocks // 2 - 2, old + 40: blocks // 2}
    added = {(BLOCK, ghc_debug.pointer(ghc_debug.HEAP)): bytes(10) + ghc_debug.blob(bytes(4096))}
    for at in range(0, 4096, 16):  # two nurseries of a block each
        added |= peek(page + at + 8, 1, descriptor * (at in (48, 64)))
    for address, word in words.items():
        added |= peek(address, word)
    return replies | added


class Stub:
    """Serves one client, on a Unix socket if given a path and else on loopback.

    Its reply to the request numbered `stall_at` stops half way, until `go_on` is set."""

    def __init__(self, replies: Replies, path: str | None = None, stall_at: int | None = None,
                 paused: bool = False) -> None:
        self.replies, self.stall_at, self.paused = replies, stall_at, paused
        self.asked: list[int] = []
        self.harm: list[str] = []
        self.stalled, self.go_on = threading.Event(), threading.Event()
        self._listener = (socket.create_server(path, family=socket.AF_UNIX) if path
                          else socket.create_server(("127.0.0.1", 0)))
        self._listener.settimeout(PATIENCE)
        self.name = f"unix:{path}" if path else f"tcp:127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _answer(self, number: int, arguments: bytes) -> tuple[int, bytes]:
        if number == PAUSE and arguments == b"\0":
            was_paused, self.paused = self.paused, True
            return ALREADY_PAUSED * was_paused, b""
        if number == RESUME:
            was_paused, self.paused = self.paused, False
            return NOT_PAUSED * (not was_paused), b""
        if number != VERSION and not self.paused:
            raise LookupError(f"request {number} to a running program")
        if number == SOURCE:  # only looked up in a table, so any address is safe
            return 0, self.replies.get((number, arguments), bytes(4))
        return 0, self.replies[number, arguments]

    def _reply(self, client: socket.socket, number: int, arguments: bytes) -> None:
        self.asked.append(number)
        status, payload = self._answer(number, arguments)
        *parts, last = [payload[at:at + 1000] for at in range(0, len(payload) + 1, 1000)]
        frames = b"".join(struct.pack(">IH", len(part), CONTINUES) + part for part in parts)
        frames += struct.pack(">IH", len(last), status) + last
        if number == self.stall_at and not self.go_on.is_set():
            client.sendall(frames[:len(frames) // 2])
            frames = frames[len(frames) // 2:]
            self.stalled.set()
            self.go_on.wait(PATIENCE)
        client.sendall(frames)

    def _serve(self) -> None:
        try:
            with self._listener, self._listener.accept()[0] as client, client.makefile("rb") as stream:
                client.settimeout(PATIENCE)
                for number, arguments in _requests(stream):
                    self._reply(client, number, arguments)
        except (LookupError, OSError) as error:
            self.harm.append(f"crashed: {error!r}")

    def outcome(self) -> list[str]:
        """Lets the conversation end. Empty if the program runs on."""
        self.go_on.set()
        self._thread.join()
        return self.harm + ["left paused"] * self.paused
