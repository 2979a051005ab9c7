"""What the tests of cores, snapshots and containers share."""

import resource
import shutil
import signal
import tempfile
import unittest
from pathlib import Path
from typing import Any

from tests.e2e.busy import BusyCase
from tests.harness import build, product
from tests.harness.process import PATIENCE, Target, states, wait_until

# About tests/programs/Holders.hs.
QUESTIONS = [["census"], ["census", "--by", "kind"], ["retained"], ["why", "Needle"], ["threads"],
             ["show", "Secret"]]
FREESTANDING = ["-static", "-nostdlib", "-fno-pie", "-no-pie", "-fno-stack-protector"]


def answers(target: object, *options: object) -> list[product.Json]:
    """Without what tells one kind of target from another."""
    replies = []
    for command, *operands in QUESTIONS:
        reply = product.ask(command, target, *operands, "--limit", 0, *options)
        reply["target"] = {key: reply["target"][key] for key in ("runtime", "version", "complete")}
        replies.append(reply)
    return replies


def kernel_core(target: Target) -> Path:
    """Ends the target. The core lasts until the target is closed."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not pattern.startswith("core") or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        raise unittest.SkipTest("the kernel writes no cores into a program's folder here")
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
    target.process.send_signal(signal.SIGABRT)
    target.resume()
    target.process.wait(PATIENCE)
    return next(target.folder.glob("core*"))


def gcore(target: Target) -> Path:
    if not shutil.which("gcore"):
        raise unittest.SkipTest("gcore is not installed")
    build.output_of("env", "DEBUGINFOD_URLS=", "gcore", "-o", target.folder / "gcore", str(target.pid))
    return target.folder / f"gcore.{target.pid}"


class SavedCase(BusyCase):
    def setUp(self) -> None:
        build.CACHE.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=build.CACHE)
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def start_idle(self, *command: str | Path) -> Target:
        target = self.start_ready(*command)
        wait_until(lambda: states(target.pid) == {"S"}, "it sleeps")
        return target

    def start_copy(self, *flags: str) -> tuple[Target, Path]:
        """Runs Holders from a file that the test may remove."""
        program = Path(shutil.copy(build.haskell("Holders", *flags), self.folder))
        return self.start_idle(program), program

    def start_miniature(self) -> Target:
        return self.start_idle(build.c("miniature", *FREESTANDING))

    def save(self, target: object, name: str = "saved", *options: object, **how: Any) -> Path:
        product.run("snapshot", target, "-o", self.folder / name, *options, **how)
        return self.folder / name

    def write(self, name: str, contents: bytes) -> Path:
        (self.folder / name).write_bytes(contents)
        return self.folder / name
