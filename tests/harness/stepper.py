"""Takes a stopped child through its code an instruction at a time, so that a test can meet every instant."""

import ctypes
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.harness.process import LIBC, Target, wait_until

PEEKTEXT, PEEKUSER, SINGLESTEP, DETACH, SEIZE, INTERRUPT = 1, 3, 9, 17, 0x4206, 0x4207
ALL_THREADS = 0x40000000
SYSTEM_CALL_NUMBER, PROGRAM_COUNTER = 15 * 8, 16 * 8
SYSCALL = 0x050F
TURN = 2000

_ptrace = ctypes.CFUNCTYPE(*[ctypes.c_long] * 5)(("ptrace", LIBC))


class _Thread:
    """Its process stays stopped, so it stops again as soon as it is let go."""

    def __init__(self, pid: int, id: int) -> None:
        self.id, self.stat = id, Path(f"/proc/{pid}/task/{id}/stat")
        self.is_held = False

    def ask(self, request: int, address: int = 0) -> int:
        return int(_ptrace(request, self.id, address, 0))

    def state(self) -> str:
        try:
            return self.stat.read_text().rpartition(")")[2].split()[0]
        except (FileNotFoundError, ProcessLookupError):
            return "X"

    def wait(self) -> bool:
        self.is_held = os.WIFSTOPPED(os.waitpid(self.id, ALL_THREADS)[1])
        return self.is_held

    def step(self) -> bool:
        """False if it has blocked or ended instead."""
        if not self.is_held and (self.ask(SEIZE) or not self.wait()):
            return False
        may_block = (self.ask(PEEKUSER, SYSTEM_CALL_NUMBER) >= 0
                     or self.ask(PEEKTEXT, self.ask(PEEKUSER, PROGRAM_COUNTER)) & 0xFFFF == SYSCALL)
        self.ask(SINGLESTEP)
        while may_block and self.state() in "RD":
            time.sleep(0)
        if may_block and self.state() == "S":
            self.ask(INTERRUPT)
            self.wait()
            self.drain()
            return False
        return self.wait()

    def drain(self) -> None:
        """Takes the trap that an interrupted step leaves pending."""
        if "SigPnd:\t0000000000000010" in self.stat.with_name("status").read_text():
            self.ask(SINGLESTEP)
            self.wait()

    def let_go(self) -> None:
        if self.is_held:
            self.ask(DETACH)
            self.is_held = False
            wait_until(lambda: self.state() == "T", "the thread has stopped", 0)


def instants(target: Target, is_wanted: Callable[[int], bool], steps: int) -> Iterator[int]:
    """Gives the threads turns. Yields each wanted program counter, with the target stopped and not traced."""
    target.stop()
    while steps > 0:
        for id in sorted(map(int, os.listdir(f"/proc/{target.pid}/task"))):
            thread = _Thread(target.pid, id)
            try:
                for _ in range(TURN):
                    steps -= 1
                    if not thread.step():
                        break
                    if is_wanted(pc := thread.ask(PEEKUSER, PROGRAM_COUNTER)):
                        thread.let_go()
                        yield pc
            finally:
                thread.let_go()
