"""A snapshot gives the answers that its process gave, anywhere, and is written safely."""

import json
import os
import resource
import shutil
import subprocess

from tests.e2e.saved import SavedCase, answers, kernel_core
from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, for_each
from tests.harness.process import PATIENCE, states

PIPE = subprocess.PIPE


class Answers(SavedCase):
    def test_same_with_the_executable_gone(self):
        target, program = self.start_copy("-threaded")
        target.stop()
        live = answers(target.pid)
        plain, packed = self.save(target.pid), self.save(target.pid, "saved.zst")
        memory = product.ask("memory", target.pid)
        of_core = self.save(kernel_core(target), "of-core")
        program.unlink()
        for saved in plain, packed, of_core, self.save(packed, "again"):
            self.assertEqual(answers(saved), live)
        for key in "resident", "rows":
            self.assertEqual(product.ask("memory", plain)[key], memory[key])
        self.assertLess(packed.stat().st_size, plain.stat().st_size / 2)

    @for_each(TOOLCHAINS)
    def test_running_with(self, toolchain):
        self.assert_right(product.census(self.save(self.start_busy(toolchain=toolchain).pid)))

    def test_zstd_unpacks_it(self):
        if not shutil.which("zstd"):
            self.skipTest("zstd is not installed")
        plain = self.save(self.start_busy(megabytes=14).pid)
        for jobs in 1, 3:
            packed = self.save(plain, "saved.zst", "--jobs", jobs)
            unpacked = subprocess.run(["zstd", "-dc", packed], stdout=PIPE, check=True).stdout
            self.assertTrue(unpacked == self.save(plain, "again").read_bytes())

    def test_holds_only_memory_in_use(self):
        target = self.start_miniature()
        self.assertLess(self.save(target.pid).stat().st_size, 200_000)

    @for_each({path.name: path for path in (build.ROOT / "tests/snapshots").glob("*.zst")})
    def test_still_reads(self, path):
        census = product.census(path)
        self.assertEqual(product.column(census, "bytes"), {"Main.Cell": 2400})
        self.assertEqual(census["target"]["program"], "miniature")
        self.assertGreater(product.ask("memory", path)["resident"], 0)

    def test_gdb_opens_it(self):
        if not shutil.which("gdb"):
            self.skipTest("gdb is not installed")
        target, program = self.start_copy()
        text = build.output_of("env", "DEBUGINFOD_URLS=", "gdb", "-nx", "-batch", "-ex", "bt", program,
                               self.save(target.pid))
        self.assertRegex(text, r"(?s)select.*awaitEvent.*hs_main")

    def test_environment_is_blanked(self):
        target = self.start_idle("env", "PASSWORD=in-the-environment", build.haskell("Holders"), "an-option")
        live, core = self.save(target.pid), kernel_core(target)
        self.assertIn(b"in-the-environment", core.read_bytes())
        self.assertIn(b"an-option", live.read_bytes())
        for saved in live, self.save(core, "of-core"):
            self.assertNotIn(b"in-the-environment", saved.read_bytes())


class Streams(SavedCase):
    @for_each({"plain": [], "compressed": ["--compress"]})
    def test_slow_reader_does_not_hold_the_target(self, options):
        target, _ = self.start_copy()
        live = product.census(target.pid)["rows"]
        with subprocess.Popen(product.command("snapshot", target.pid, "-o", "-", *options), stdout=PIPE,
                              stderr=PIPE, bufsize=0) as writer:
            first = writer.stdout.read(1)
            self.assertFalse(target.is_traced())
            self.assertNotIn("t", states(target.pid))
            self.assertIsNone(writer.poll())
            rest, remark = writer.communicate(timeout=PATIENCE)
        self.assertIn(b"to standard output", remark)
        reader = subprocess.run(product.command("census", "-", "--json", "--limit", 0), input=first + rest,
                                stdout=PIPE, check=True, timeout=PATIENCE)
        self.assertEqual(json.loads(reader.stdout)["rows"], live)


class Files(SavedCase):
    def test_private_even_in_place_of_a_public_file(self):
        self.write("saved", b"older").chmod(0o644)
        saved = self.save(self.start_miniature().pid)
        self.assertEqual(saved.stat().st_mode & 0o777, 0o600)
        self.assertEqual(os.listdir(self.folder), ["saved"])
        product.census(saved)

    def test_older_file_survives_a_limit_on_its_size(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

        older = self.write("saved", b"older")
        self.save(self.start_miniature().pid, preexec_fn=limit_files, status=[product.UNREADABLE])
        self.assertEqual((os.listdir(self.folder), older.read_bytes()), (["saved"], b"older"))

    def test_destination_is_checked_before_the_target(self):
        self.assert_refused("cannot write", "snapshot", "no-such-program", "-o", self.folder / "absent/saved")
        self.assert_refused("-o FILE", "snapshot", "no-such-program", status=product.USAGE)
        self.assert_refused("zstd", "snapshot", "no-such-program", "-o", "saved.gz", status=product.USAGE)

    def test_named_pipe_is_written_to_and_not_replaced(self):
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        reader = self.start(*product.command("census", pipe))
        self.save(self.start_miniature().pid, "pipe")
        self.assertIn("100 objects", reader.read_line())

    def test_damage_is_detected(self):
        whole = self.save(self.start_miniature().pid).read_bytes()
        for at in [*range(0, len(whole), 997), *range(len(whole) - 32, len(whole))]:
            damaged = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:]
            self.assert_refused("damaged|truncated|neither|newer", "census", self.write("damaged", damaged))
        self.assert_refused("truncated snapshot", "census", self.write("cut", whole[:-5000]))

    def test_later_format_is_refused_by_name(self):
        whole = self.save(self.start_miniature().pid).read_bytes()
        later = whole.replace(b"HEAPWRIGHT\0\0\1\0\0\0\0\0\0\0", b"HEAPWRIGHT\0\0\x63\0\0\0\0\0\0\0", 1)
        self.assert_refused("format 99.*newer", "census", self.write("later", later))
