"""A child process to inspect, and what /proc says about it."""

import ctypes
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

# Only there to turn a hang into a failure, so it is far above any real wait.
PATIENCE = 60

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_PDEATHSIG = 1
PR_SET_PTRACER = 0x59616D61


def wait_until(condition: Callable[[], object], what: str, interval: float = 0.002) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(interval)


def thread_files(pid: int, name: str) -> list[str]:
    """The text of /proc/PID/task/*/NAME, for the threads that live long enough to be read."""
    texts = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            texts.append(Path(f"/proc/{pid}/task/{thread}/{name}").read_text())
        except (FileNotFoundError, ProcessLookupError):
            pass
    return texts


def states(pid: int) -> set[str]:
    """The threads' state letters: T is stopped by a signal, t by a tracer, and Z has exited."""
    return {stat.rpartition(")")[2].split()[0] for stat in thread_files(pid, "stat") if stat}


def is_in_syscall(pid: int, *words: str) -> bool:
    """Whether a thread sleeps in a system call whose number and first arguments are these."""
    return any(tuple(text.split()[:len(words)]) == words for text in thread_files(pid, "syscall"))


def _prepare_child() -> None:
    LIBC.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # heapwright will be a sibling, which Yama would otherwise turn away.
    LIBC.prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()))


class Target:
    """Runs in a scratch folder, talks in lines over stdin and stdout, and is killed on close."""

    def __init__(self, *command: str | Path) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="heapwright-")
        self.folder = Path(self._scratch.name)
        self.process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, bufsize=0,
                                        stdout=subprocess.PIPE, preexec_fn=_prepare_child)
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        self.pid = self.process.pid

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.kill()
        self.process.wait(PATIENCE)
        self._input.close()
        self._output.close()
        self._scratch.cleanup()

    def send(self, line: str = "") -> None:
        self._input.write(f"{line}\n".encode())

    def read_line(self, patience: float = PATIENCE) -> str:
        if not select.select([self._output], [], [], patience)[0]:
            raise TimeoutError(f"the target is silent; its threads are in states {states(self.pid)}")
        line = self._output.readline()
        if not line:
            raise EOFError(f"the target ended with status {self.process.wait(PATIENCE)}")
        return line.decode().strip()

    def read_numbers(self, patience: float = PATIENCE) -> dict[str, float]:
        """Reads a line of NAME=NUMBER words."""
        words = (word.split("=") for word in self.read_line(patience).split())
        return {name: float(number) for name, number in words}

    def expect(self, wanted: str) -> None:
        if (line := self.read_line()) != wanted:
            raise AssertionError(f"the target said {line!r}, not {wanted!r}")

    def is_traced(self) -> bool:
        return any("TracerPid:\t0\n" not in status for status in thread_files(self.pid, "status") if status)

    def wait_until_stopped(self) -> None:
        wait_until(lambda: states(self.pid) == {"T"}, "the target is stopped")

    def stop(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        self.wait_until_stopped()

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def wait_for_work(self, cpu_seconds: float) -> None:
        """Returns once the target has computed for this much longer."""
        def used() -> float:
            if self.process.poll() is not None:
                raise EOFError(f"the target ended with status {self.process.returncode}")
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        goal = used() + cpu_seconds
        wait_until(lambda: used() >= goal, "the target has done some work")
