"""A snapshot with flipped bits, or cut short, never gives a wrong answer.

HEAPWRIGHT_DAMAGE sets the number of damaged files."""

import gzip
import json
import lzma
import os
import random
import resource
import subprocess
from collections import Counter

from tests.e2e.saved import SavedCase
from tests.harness import build, product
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
