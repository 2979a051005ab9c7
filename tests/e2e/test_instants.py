"""At each instruction of the runtime's riskiest routines, an answer is right or says that it is not.

A stopped process cannot be captured again at a better instant, so this is also what a core would give."""

from pathlib import Path

from tests.e2e.busy import MARKER
from tests.harness import build, product, stepper
from tests.harness.case import TOOLCHAINS, Case, for_each

# No timer, and stack chunks so small that every route crosses some.
RUNTIME_FLAGS = ["+RTS", "-V0", "-kc2k", "-kb256"]
MOST_STEPS = 1_000_000

# A route, the routine to look in, and how many of its calls.
ROUTINES = {
    "stack overflow": ("recursion", "threadStackOverflow", 1),
    "exception that pops a chunk": ("throw", "threadStackUnderflow", 1),
    "interrupted thunk that resumes": ("freeze", "stg_AP_STACK_info", 1),
    "weak pointer between two lists": ("weak", "tidyWeakList", 3),
}
# Only a recent compiler, and collections that all move the marker, leave no stale word to hold it by luck.
LONG_STAYS = {
    "deadlocked thread": (build.SYSTEM_GHC, "deadlock"),
    "array that is being copied": (list(TOOLCHAINS)[-1], "copy-large", "+RTS", "-G1"),
}


def code_of(program: Path, routine: str) -> range:
    listing = (line.split() for line in build.output_of("nm", "-n", "--defined-only", program).splitlines())
    addresses = {name: int(address, 16) for address, _, name in listing}
    start = addresses[routine]
    return range(start, min(address for address in addresses.values() if address > start))


class Instants(Case):
    def is_complete_and_right(self, pid):
        census = product.census(pid, "--jobs", 1, status=[product.DONE, product.INCOMPLETE])
        if census["target"]["complete"]:
            objects = product.column(census, "objects")
            self.assertEqual((objects.get("Main.Carried"), objects.get("Main.Waiting")), (MARKER, MARKER))
        return census["target"]["complete"]

    def each_instruction(self, route, routine, calls):
        """Gives the target's pid once at each instruction that so many calls of the routine come to."""
        program = build.haskell("Relay")
        target = self.start_ready(program, route, *RUNTIME_FLAGS)
        code = code_of(program, routine)
        unmet = set(code)
        for pc in stepper.instants(target, unmet.__contains__, MOST_STEPS):
            if pc != code.start:
                unmet.remove(pc)
                yield target.pid
            elif (calls := calls - 1) < 0:
                return

    @for_each(ROUTINES)
    def test_every_instruction_of(self, case):
        self.assertIn(True, [self.is_complete_and_right(pid) for pid in self.each_instruction(*case)])

    @for_each(LONG_STAYS)
    def test_random_instants_of(self, case):
        toolchain, *arguments = case
        target = self.start_ready(build.haskell("Relay", toolchain=toolchain), *arguments)
        for _ in range(20):
            target.stop()
            self.is_complete_and_right(target.pid)
            target.resume()
            target.wait_for_work(0.01)


class Messages(Case):
    def test_thread_that_has_been_served_but_not_woken(self):
        target = self.start_ready(build.haskell("Served", "-threaded"), "+RTS", "-N2", "-A16m")
        answer = product.ask("threads", target.pid, "--limit", 0)
        self.assertNotIn("mvar", [group["state"] for group in answer["groups"]])
        (stall,) = answer["stalls"]
        self.assertNotIn("collect", stall["summary"])
