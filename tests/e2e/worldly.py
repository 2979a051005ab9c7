"""The program that the tests of input and output share, and each way to ask about it."""

import os
import shutil
import tempfile
from pathlib import Path

from tests.harness import build, product
from tests.harness.case import Case
from tests.harness.process import Target

PLAIN_NAME = b"ConstructorWhoseNameBecomesHostile"
HOSTILE_NAME = b"H\x1b[2J\r\n\xc2\x9b\xe2\x80\xae\xff\xef\xbf\xbf\"\\;</script>&".ljust(len(PLAIN_NAME), b"!")
ESCAPED_NAME = r'Main.H\x1b[2J\x0d\x0a\xc2\x9b\xe2\x80\xae\xff\xef\xbf\xbf"\;</script>&'
SECRET = "Note-planted"
EXPORTS = ["html", "pprof", "heapsnapshot", "dot"]


class WorldlyCase(Case):
    """Sets `program`, its running `target` and a snapshot `heap`, all in a `folder` with an awkward name."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="café crème ")))
        # Up to GHC 9.0, only this runtime keeps labels.
        built = build.haskell("Worldly", "-debug")
        self.program = Path(shutil.copy(built, self.folder / f"mön prögram {os.getpid()}"))
        self.program.write_bytes(built.read_bytes().replace(b"Main." + PLAIN_NAME, b"Main." + HOSTILE_NAME))
        self.target: Target = self.start_ready(self.program)
        self.heap = self.folder / "l'été.heap"
        product.run("snapshot", self.target.pid, "-o", self.heap)

    def questions(self) -> dict[str, list[object]]:
        """Each command that prints an answer and ends, and may show no values."""
        heap, pid = self.heap, self.target.pid
        return {"": [heap], "census": ["census", heap], "retained": ["retained", heap, "--limit", 0],
                "why": ["why", heap, "CONSTR", "--limit", 0], "memory": ["memory", heap],
                "threads": ["threads", heap, "--detailed"], "leaks": ["leaks", heap],
                "diff": ["diff", heap, pid],
                "check": ["check", heap, "--max-live", "1G", "--max-count", "Main.H*=5000"],
                "watch": ["watch", pid, "-n", 1],
                "profile": ["profile", pid, "--wall", "--by-thread", "-d", "50ms"],
                "snapshot": ["snapshot", heap, "-o", self.folder / "copy"],
                "export": ["export", heap, "-o", self.folder / "copy.dot"]}

    def questions_with_values(self) -> dict[str, list[object]]:
        heap = self.heap
        everything = "SELECT name, contents(address), preview(address), path(address) FROM objects"
        return {"show": ["show", heap, "Note"], "query": ["query", heap, everything],
                "why with values": ["why", heap, "Note", "--with-values"],
                "retained with values": ["retained", heap, "Note", "--with-values"]}

    def writers(self) -> dict[str, list[object]]:
        """Each way to write a file; `-o FILE` is to follow."""
        heap, pid = self.heap, self.target.pid
        profile = ["profile", pid, "--wall", "--by-thread", "-d", "50ms", "--format"]
        return {"snapshot": ["snapshot", heap], "compressed": ["snapshot", heap, "--compress"],
                "watch": ["watch", pid, "-n", 1],
                **{f"export {f}": ["export", heap, "--format", f] for f in EXPORTS},
                **{f"profile {f}": [*profile, f] for f in ["pprof", "folded", "html", "json"]}}
