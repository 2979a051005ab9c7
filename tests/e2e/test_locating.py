"""The runtime's structures are found after they have moved."""

import os
import re
import shutil
import tempfile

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

    @for_each({"before_the_code": [], "after_the_data": ["-dynamic"]})
    def test_segment_that_patchelf_adds(self, flags):
        """Nix and conda edit every program and library that they install."""
        folder = self.enterContext(tempfile.TemporaryDirectory())
        program = shutil.copy(build.haskell("Bare", *flags), folder)
        build.output_of("strip", program)
        runtime = re.findall(r"(/\S+/libHSrts\S+)", build.output_of("ldd", program))
        for path in [program, *(shutil.copy(library, folder) for library in runtime)]:
            paths = [folder, build.output_of("patchelf", "--print-rpath", path), "/absent" * 1000]
            build.output_of("patchelf", "--set-rpath", ":".join(paths), path)
        rows = product.census(self.start_ready(program).pid)["rows"]
        thunks = [row["name"] for row in rows if row["objects"] == 3000 and "THUNK" in row["name"]]
        self.assertRegex(thunks[0], r"^THUNK Main\? @")

    def test_first_megablock_given_back(self):
        target, markers = self.markers("churn", "10", "+RTS", "--disable-delayed-os-memory-return")
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(0x4200000100)
            self.assertEqual(memory.read(8), bytes(8))
        self.assertEqual(markers, 10)

    def test_capabilities_added_and_taken_away(self):
        target, markers = self.markers("resize", "10")
        self.assertEqual(markers, 10)
        self.assertIn({"name": "-N", "value": "3"}, product.ask(target.pid)["settings"])
