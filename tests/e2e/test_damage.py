"""A snapshot with flipped bits, or cut short, never gives a wrong answer; and what fuzzing has found.

HEAPWRIGHT_DAMAGE sets the number of damaged files."""

import gzip
import json
import lzma
import os
import random
import resource
import struct
import subprocess
from collections import Counter

from tests.e2e.saved import SavedCase, kernel_core
from tests.harness import build, llvm, product
from tests.harness.case import for_each, repeats

FULL = "HEAPWRIGHT_DAMAGE" in os.environ
RUNS = int(os.environ.get("HEAPWRIGHT_DAMAGE", 400))
CPU_SECONDS, RESIDENT_KB = 10, 512 * 1024
# The program, the packing, and the share of the runs in hundredths.
CASES = {"plain": ("miniature", "", 35), "zstd": ("miniature", "zstd", 35), "gzip": ("miniature", "gzip", 5),
         "xz": ("miniature", "xz", 5), "ghc plain": ("Bare", "", 10), "ghc zstd": ("Bare", "zstd", 10)}


def place(dice, size):
    """Headers and the trailer are a small part of the file, but steer the reading of all the rest."""
    near = dice.randrange(min(size, dice.choice([64, 256, 8192])))
    return dice.choice([near, near, size - 1 - near, dice.randrange(size), dice.randrange(size)])


def damaged(dice, sound):
    flips, is_cut = dice.choice([(1, False), (1, False), (dice.randint(2, 8), False), (0, True), (2, True)])
    contents = bytearray(sound)
    for _ in range(flips):
        contents[place(dice, len(sound))] ^= 1 << dice.randrange(8)
    return contents[:place(dice, len(sound))] if is_cut else contents


class Snapshots(SavedCase):
    def attempt(self, path):
        """The exit status, and what was printed on each stream."""
        with open(self.folder / "out", "w+") as out, open(self.folder / "errors", "w+") as errors:
            with subprocess.Popen(product.command("retained", path, "--json", "--limit", 0, "--jobs", 1),
                                  stdin=subprocess.DEVNULL, stdout=out, stderr=errors) as process:
                resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
        self.assertLess(usage.ru_maxrss, RESIDENT_KB)
        return process.returncode, (self.folder / "out").read_text(), (self.folder / "errors").read_text()

    @for_each(CASES)
    def test_right_incomplete_or_refused(self, case):
        program, packing, share = case
        target = self.start_miniature() if program == "miniature" else self.start_idle(build.haskell(program))
        sound = self.save(target.pid, "saved.zst" if packing == "zstd" else "saved").read_bytes()
        sound = {"gzip": gzip.compress, "xz": lzma.compress}.get(packing, bytes)(sound)
        status, right, _ = self.attempt(self.write("snapshot", sound))
        self.assertEqual(status, product.DONE)

        outcomes = Counter()
        for seed in repeats(RUNS * share // 100):
            status, answer, errors = self.attempt(self.write("snapshot", damaged(random.Random(seed), sound)))
            outcomes[status] += 1
            with self.subTest(seed=seed, status=status, errors=errors):
                if status == product.DONE:
                    self.assertEqual(answer, right)
                elif status == product.INCOMPLETE:
                    self.assertFalse(json.loads(answer)["target"]["complete"])
                else:
                    self.assertEqual((status, answer), (product.UNREADABLE, ""))
                    self.assertRegex(errors, r"\Aheapwright: .*snapshot.*\n\Z")
        self.assertIn(product.UNREADABLE, outcomes)
        if FULL:
            print(f"{program} {packing}: runs by exit status: {dict(outcomes)}")


class Found(SavedCase):
    def test_snapshot_does_not_pass_for_a_core(self):
        sound = self.save(self.start_miniature().pid).read_bytes()
        for spoilt in sound.replace(b"HEAPWRIGHT", b"HEAPWRIGHU"), sound[:56] + bytes(2) + sound[58:]:
            self.assert_refused("damaged snapshot", "census", self.write("spoilt", spoilt))

    def test_compressed_snapshot_has_zstds_checksum(self):
        listing = build.output_of("zstd", "-l", self.save(self.start_miniature().pid, "saved.zst"))
        self.assertIn("XXH64", listing)

    def test_heap_that_claims_terabytes(self):
        core = bytearray(kernel_core(self.start_miniature()).read_bytes())
        address = core.index(struct.pack("<Q", 0x4200000000))
        struct.pack_into("<Q", core, address + 24, 1 << 42)
        self.assert_refused("damaged: a heap of 4.40 TB", "census", self.write("core", core))

    def test_details_of_a_frame_at_address_zero(self):
        program = llvm.collected_program(llvm.compiled(llvm.source("Mutator"), llvm.OLDEST))
        target = self.start(program, "read", "1")
        list(iter(target.read_line, "ready"))
        core = bytearray(kernel_core(target).read_bytes())
        first_thread = struct.unpack_from("<Q", core, 64 + 8)[0] + 20
        struct.pack_into("<Q", core, first_thread + 112 + 16 * 8, 0)  # rip
        answer = product.ask("threads", self.write("core", core), "--detailed", status=[0, 4])
        self.assertTrue(any(group["frames"] for group in answer["groups"]))

    def test_section_headers_at_an_odd_offset(self):
        sound = build.c("Discus", "-DLAYOUT=51").read_bytes()
        at, = struct.unpack_from("<Q", sound, 40)
        moved = sound[:40] + struct.pack("<Q", at + 1) + sound[48:at] + bytes(1) + sound[at:]
        program = self.write("moved", moved)
        program.chmod(0o700)
        target = self.start(program, "10")
        made = target.read_numbers()
        self.assertEqual(product.census(target.pid)["total"]["objects"], made["objects"])
