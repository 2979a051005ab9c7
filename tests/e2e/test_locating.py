"""The runtime's structures are found after they have moved."""

import os
import re

from tests.harness import build, product
from tests.harness.case import Case, for_each


class Moved(Case):
    def markers(self, *arguments):
        target = self.start_ready(build.haskell("Moved", "-threaded"), *arguments)
        return target, product.column(product.census(target.pid), "objects")["Main.Marker"]

    @for_each({str(count): count for count in [200, 3000, 40000]})
    def test_outgrown_stable_pointer_tables(self, count):
        # With so large a nursery, no collection frees the old tables.
        self.assertEqual(self.markers("grow", str(count), "+RTS", "-A32m")[1], count)

    @for_each({"two_generations": "-G2", "one_generation": "-G1"})
    def test_nursery_being_shrunk(self, generations):
        """For a moment, a nursery still starts with a block that has been freed."""
        target, _ = self.markers("grow", "200", "+RTS", generations)
        target.stop()
        symbols = build.output_of("nm", f"/proc/{target.pid}/exe")
        address = int(re.findall(r"(\w+) \w MainCapability$", symbols, re.M)[0], 16) + 904
        with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
            for _ in "nursery", "descriptor":
                address = int.from_bytes(os.pread(memory.fileno(), 8, address), "little")
            os.pwrite(memory.fileno(), bytes(8), address + 32)
        self.assertEqual(product.column(product.census(target.pid), "objects")["Main.Marker"], 200)

    def test_first_megablock_given_back(self):
        target, markers = self.markers("churn", "10", "+RTS", "--disable-delayed-os-memory-return")
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(0x4200000100)
            self.assertEqual(memory.read(8), bytes(8))
        self.assertEqual(markers, 10)
