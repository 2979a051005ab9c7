"""Starts tests/programs/Busy.hs, and knows what a right census of it is."""

from tests.harness import build, product
from tests.harness.case import Case
from tests.harness.process import Target

MARKER = 1000
WORKERS = 2
CELL = 16


class BusyCase(Case):
    def start_busy(self, mode: str = "allocating", *rts: str, megabytes: int = 0, threaded: bool = True,
                   toolchain: str = build.SYSTEM_GHC) -> Target:
        self.expected = {"Main.Shared": MARKER, "Main.Running": WORKERS * MARKER,
                         "Main.Ballast": megabytes * 1_000_000 // CELL}
        self.allocating = mode == "allocating"
        self.compacting = "-c" in rts
        program = build.haskell("Busy", *["-threaded"] * threaded, toolchain=toolchain)
        # A loop that never allocates keeps its capability, so the supervisor needs a third.
        capabilities = ["-N3" if mode == "spinning" else "-N2"] * threaded
        return self.start_ready(program, mode, str(megabytes), "+RTS", *capabilities, *rts)

    def assert_right(self, census: product.Json) -> None:
        self.assertTrue(census["target"]["complete"])
        objects = product.column(census, "objects")
        # What compaction leaves behind still looks like an object, so a stale register may add it as a guess.
        stale = census["guessed"]["objects"] if self.compacting else 0
        for name, count in self.expected.items():
            self.assertIn(objects.get(name, 0), range(count, count + stale + 1), name)
        if self.allocating:
            self.assertEqual(objects.get("Main.Entry"), WORKERS * MARKER)
            # One cell a worker may be in transit. Only a guess may keep an older copy.
            moving = objects.get("Main.Moving", 0)
            self.assertGreaterEqual(moving, WORKERS * (MARKER - 1))
            self.assertLessEqual(moving, WORKERS * (MARKER + 1) + census["guessed"]["objects"])

    def assert_runs_on(self, target: Target) -> None:
        target.send()
        target.expect("ok")
