"""A core gives the answers that its process gave."""

import gzip
import json
import random
import resource
import shutil
import struct
import subprocess
from pathlib import Path

from tests.e2e.saved import SavedCase, answers, gcore, kernel_core
from tests.harness import build, product
from tests.harness.case import QUICK, TOOLCHAINS, for_each, repeats

DUMPERS = {"kernel": kernel_core, "gcore": gcore}
HEAP = 0x4200000000
ATTEMPTS = 60


def heap_in(core: bytes) -> range:
    """Where in the file the heap's first segment lies."""
    start, = struct.unpack_from("<Q", core, 32)
    count, = struct.unpack_from("<H", core, 56)
    parts = [struct.unpack_from("<IIQQQQ", core, start + 56 * i) for i in range(count)]
    return next(range(offset, offset + size) for _, _, offset, address, _, size in parts if address == HEAP)


class Cores(SavedCase):
    @for_each(DUMPERS)
    def test_same_answers(self, dump):
        target = self.start_idle(build.haskell("Holders", "-threaded"), "+RTS", "-N2", "-A3m")
        target.stop()
        live = answers(target.pid)
        self.assertEqual(answers(dump(target)), live)

    @for_each(TOOLCHAINS)
    def test_running_with(self, toolchain):
        target = self.start_busy(toolchain=toolchain)
        self.assert_right(product.census(kernel_core(target)))

    @for_each({name: name for name in ["zstd", "xz", "lz4", "gzip"]})
    def test_compressed_by(self, compressor):
        if not shutil.which(compressor):
            self.skipTest(f"{compressor} is not installed")
        core = kernel_core(self.start_miniature())
        packed = subprocess.run([compressor, "-1c", core], capture_output=True, check=True).stdout
        census = product.census(self.write("packed", packed))
        self.assertEqual(product.column(census, "objects"), {"Main.Cell": 100})
        self.assertEqual(census["target"]["signal"], 6)

    def cores_of_a_collecting_program(self, *flags):
        for _ in range(ATTEMPTS):
            with self.start_busy("collecting", *flags, megabytes=2) as target:
                target.wait_for_work(0.02)
                yield kernel_core(target)
        self.fail("too few cores fell inside a collection")

    @for_each({"serial": "-qg", "parallel": "-qg0"})
    def test_copying_collection_is_recovered(self, flag):
        recovered = 0
        for core in self.cores_of_a_collecting_program(flag):
            census = product.census(core, status=[product.DONE, product.INCOMPLETE])
            # Unlike a process, a core cannot be read again if it caught an object locked or half made.
            if not census["target"]["complete"]:
                continue
            self.assert_right(census)
            recovered += census["target"]["state"] == "collecting"
            if recovered == 3:
                break

    def test_compacting_collection_is_refused(self):
        for core in self.cores_of_a_collecting_program("-c"):
            done = product.run("census", core, "--json", "--limit", 0, status=[0, 3, 4])
            if done.returncode == product.UNREADABLE:
                return self.assertIn("compacting", done.stderr)
            if done.returncode == product.DONE:
                self.assert_right(json.loads(done.stdout))

    def test_larger_than_the_memory_allowed(self):
        if QUICK:
            self.skipTest("sanitizers need far more address space")
        core = kernel_core(self.start_busy(megabytes=60))
        self.assert_right(product.census(core, "--jobs", 1, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_DATA, (20_000_000, 20_000_000))))

    def test_given_root_replaces_the_roots(self):
        core = kernel_core(self.start_miniature())
        tenth_cell = hex(HEAP + 4 * 4096 + 9 * 24)
        self.assertEqual(product.census(core, "--root", tenth_cell)["total"], {"objects": 10, "bytes": 240})
        self.assertIn(f"root {tenth_cell}", product.run("retained", core, "--root", tenth_cell).stdout)
        self.assert_refused("cannot be a root", "census", core, "--root", "0x10", status=product.USAGE)
        self.assert_refused("takes an address", "census", core, "--root", "main", status=product.USAGE)


class Executables(SavedCase):
    def test_moved(self):
        target, program = self.start_copy()
        live, core = product.census(target.pid)["rows"], kernel_core(target)
        moved = self.folder / "root" / program.relative_to("/")
        moved.parent.mkdir(parents=True)
        program.rename(moved)
        self.assert_refused("Holders is not there.*--exe", "census", core)
        self.assertEqual(product.census(core, "--exe", moved)["rows"], live)
        self.assertEqual(product.census(core, "--sysroot", self.folder / "root")["rows"], live)

        build.output_of("objcopy", "--only-keep-debug", moved, program)
        self.assert_refused("only debugging information", "census", core)

    @for_each({"build_id": [], "no_build_id": ["-optl-Wl,--build-id=none"]})
    def test_another_build_is_refused(self, flags):
        target, program = self.start_copy(*flags)
        core = kernel_core(target)
        self.assertTrue(product.census(core)["target"]["complete"])
        other = build.haskell("Holders", "-threaded")
        self.assert_refused("wrong executable.*another build", "census", core, "--exe", other)
        shutil.copy(other, program)
        self.assert_refused("another build.*--exe", "census", core)


def forged_core(*parts: tuple[int, int, int, int], count: int = 0) -> bytes:
    """Only headers. A part is a type, an offset, an address and a size; `count` is how many are claimed."""
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 128, 64, 0, 64, 56,
                         0xffff if count else len(parts), 64, 1, 0)
    section = struct.pack("<44xI16x", count)
    return header + section + b"".join(struct.pack("<IIQQQQQQ", kind, 6, offset, start, 0, size, size, 4096)
                                       for kind, offset, start, size in parts)


class Limits(SavedCase):
    def assert_unpacking_stops(self, reason, start):
        """The stream has no end."""
        zeros = self.write("zeros", gzip.compress(bytes(1 << 22)))
        script = 'zeros=$1; shift; { cat "$0"; while cat "$zeros"; do :; done; } 2>/dev/null | "$@"'
        self.assert_refused(reason, "census", "-",
                            under=["sh", "-c", script, self.write("start", gzip.compress(start)), zeros])

    @for_each({"no_core": ("neither a core nor a snapshot", b""),
               "too_large": ("the limit is 2.00 TB", forged_core((1, 4096, HEAP, 1 << 42))),
               "longer_than_it_says": ("goes on past", forged_core((1, 4096, HEAP, 4096)))})
    def test_unpacking(self, case):
        self.assert_unpacking_stops(*case)

    def test_segments(self):
        self.assert_refused("more than 4,194,304 segments", "census",
                            self.write("core", forged_core(count=2**32 - 1)))

    @for_each({"memory": 1, "notes": 4})
    def test_bytes_that_stand_for_many(self, kind):
        parts = [(kind, 0, HEAP + (i << 20), 1 << 20) for i in range(1000)]
        core = self.write("core", forged_core(*parts).ljust(1 << 20, b"\0"))
        self.assert_refused("overlap", "census", core)


class Damage(SavedCase):
    @for_each(DUMPERS)
    def test_truncated(self, dump):
        target, program = self.start_copy()
        whole = product.census(target.pid)["total"]["objects"]
        core = dump(target).read_bytes()
        heap = heap_in(core)
        cut = self.write("cut", core[:heap.stop - len(heap) // 16])
        census = product.census(cut, "--exe", program, status=[product.INCOMPLETE])
        self.assertFalse(census["target"]["complete"])
        notes = census["target"]["notes"]
        self.assertRegex(" ".join(notes), r"truncated: [\d.]+ MB of [\d.]+ MB are missing")
        self.assertTrue(0 < census["total"]["objects"] < whole)

        saved = self.save(cut, "saved", "--exe", program, status=[product.INCOMPLETE])
        self.assertEqual(product.census(saved, status=[product.INCOMPLETE])["target"]["notes"], notes)
        self.assert_refused("truncated", "census", self.write("cut", core[:heap.start]), "--exe", program)

    def test_without_elf_headers(self):
        target, _ = self.start_copy()
        Path(f"/proc/{target.pid}/coredump_filter").write_text("0x3")
        self.assert_refused("coredump_filter", "census", kernel_core(target))

    def test_not_a_core(self):
        self.assert_refused("neither a core nor a snapshot", "census", self.write("text", b"hello\n" * 99))
        self.assert_refused("empty", "census", self.write("empty", b""))
        self.assert_refused("program, not a core", "census", product.BINARY)
        self.assert_refused("no such file", "census", self.folder / "absent")
        self.assert_refused("neither a file nor a pipe", "census", self.folder)

    def test_a_running_program_is_not_mistaken_for_its_file(self):
        program = shutil.copy(build.haskell("Holders"), self.folder / f"h{self.folder.name}")
        target = self.start_idle(program)
        self.assertEqual(product.census(program.name, cwd=self.folder)["target"]["pid"], target.pid)

    def test_any_damage_gets_an_answer_or_one_line(self):
        core = kernel_core(self.start_miniature()).read_bytes()
        used = [at for at in range(0, len(core), 4) if any(core[at:at + 4])]
        dice = random.Random(1)
        for _ in repeats(200):
            damaged = bytearray(core)
            for at in dice.sample(used[:400], 2) + dice.sample(used, 3):
                damaged[at + dice.randrange(4)] = dice.choice([0, 1, 0x7f, 0xff, dice.randrange(256)])
            done = product.run("census", self.write("damaged", damaged), "--json", status=[0, 3, 4])
            self.assertTrue(json.loads(done.stdout) if done.stdout else len(done.stderr.splitlines()) == 1)
