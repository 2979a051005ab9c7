"""A target that is working gives the right answer at whatever instant it is caught."""

import json

from tests.e2e.busy import MARKER, BusyCase
from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, Case, for_each, repeats

# Enough instants that one of them surely falls inside a collection.
ATTEMPTS = 200


class Captures(BusyCase):
    def capture(self, target, count):
        """Returns the states in which the target was found."""
        states = set()
        for _ in repeats(count):
            census = product.census(target.pid)
            self.assert_right(census)
            states.add(census["target"]["state"])
        return states

    def test_allocating_on_two_cores(self):
        target = self.start_busy()
        self.assertIn("running", self.capture(target, 500))
        self.assert_runs_on(target)

    @for_each(TOOLCHAINS)
    def test_allocating_with(self, toolchain):
        self.capture(self.start_busy(toolchain=toolchain), 25)

    def test_allocating_without_threads(self):
        self.capture(self.start_busy(threaded=False), 50)

    @for_each({flag: flag for flag in ["-N4", "-G1", "-G3", "-c"]})
    def test_allocating_under(self, flag):
        self.capture(self.start_busy("allocating", flag), 25)

    def test_allocating_beside_the_non_moving_collector(self):
        """Registers then point into segments, whose later blocks have stale descriptors."""
        self.capture(self.start_busy("allocating", "-xn"), 200)

    def test_loop_that_never_allocates(self):
        self.assertEqual(self.capture(self.start_busy("spinning", "-A16m"), 50), {"running"})

    def test_unused_nursery_is_not_copied(self):
        target = self.start_busy("spinning", "-A64m")
        saved = target.folder / "saved"
        product.run("snapshot", target.pid, "-o", saved)
        self.assertLess(saved.stat().st_size, 32 << 20)
        self.assert_right(product.census(saved))

    def test_unsafe_foreign_call(self):
        self.assertIn("running", self.capture(self.start_busy("foreign"), 50))

    @for_each({"serial": "-qg", "parallel": "-qg0"})
    def test_nearly_always_collecting(self, flag):
        self.capture(self.start_busy("collecting", flag, megabytes=2), 25)

    def test_threads_that_start_and_end(self):
        target = self.start_busy("churning")
        self.capture(target, 100)
        self.assert_runs_on(target)


class Impostor(Case):
    def test_thread_that_only_has_the_registers_of_haskell_code(self):
        # A stack this large never moves, so registers that once pointed into it still do.
        target = self.start_ready(build.haskell("Registers", "-threaded"), "+RTS", "-ki32k")
        states = set()
        for _ in repeats(25):
            census = product.census(target.pid)
            self.assertEqual(product.column(census, "objects").get("Main.Cell"), MARKER)
            states.add(census["target"]["state"])
        self.assertIn("running", states)


class AtTheDeadline(BusyCase):
    def recover(self, target, count):
        recovered = 0
        for _ in range(ATTEMPTS):
            census = product.census(target.pid, "--max-wait", 0)
            self.assert_right(census)
            recovered += census["target"]["state"] == "collecting"
            if recovered == len(repeats(count)):
                return self.assert_runs_on(target)
        self.fail(f"only {recovered} captures fell inside a collection")

    @for_each(TOOLCHAINS)
    def test_serial_copying_collection_is_recovered(self, toolchain):
        self.recover(self.start_busy("collecting", "-qg", megabytes=2, toolchain=toolchain), 15)

    def test_parallel_copying_collection_is_recovered(self):
        self.recover(self.start_busy("collecting", megabytes=2), 40)

    @for_each({"threaded": True, "plain": False})
    def test_compacting_collection_is_refused(self, threaded):
        target = self.start_busy("collecting", "-c", megabytes=2, threaded=threaded)
        for _ in range(ATTEMPTS):
            done = product.run("census", target.pid, "--json", "--limit", 0, "--max-wait", 0,
                               status=[product.DONE, product.UNREADABLE])
            if done.returncode == product.UNREADABLE:
                self.assertIn("compact", done.stderr)
                # Without threads, workers that always collect starve the one that would answer.
                return self.assert_runs_on(target) if threaded else self.assertFalse(target.is_traced())
            self.assert_right(json.loads(done.stdout))
        self.fail("no capture was refused")
