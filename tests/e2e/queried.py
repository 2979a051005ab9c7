"""The program that the tests of query and export share."""

from pathlib import Path
from typing import Any

from tests.harness import build, product
from tests.harness.case import Case

# Up to GHC 9.0, only this runtime keeps labels.
LABELLED = "-debug"
SECRET = "hunter2-swordfish"
LABEL = '<i>"];\\N&lt;'
OPERATOR = "Main.:<\\&>"


class QueriedCase(Case):
    def capture(self, *flags: str, secret: str = SECRET, toolchain: str = build.SYSTEM_GHC,
                options: tuple[str, ...] = ()) -> Path:
        """Sets `pid`, `folder` and `heap`, a snapshot. With no timer, every run lays its heap out alike."""
        target = self.start(build.haskell("Queried", *flags, toolchain=toolchain), "+RTS", "-V0", *options)
        target.send(secret)
        target.expect("ready")
        self.pid, self.folder, self.heap = target.pid, target.folder, target.folder / "heap"
        product.run("snapshot", target.pid, "-o", self.heap)
        return self.heap

    def rows(self, sql: str) -> list[list[Any]]:
        rows: list[list[Any]] = product.ask("query", self.heap, sql)["rows"]
        return rows

    def one(self, sql: str) -> Any:
        (value,), = self.rows(sql)
        return value
