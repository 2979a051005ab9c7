"""ghc-debug's snapshots are read, and counted as it counts them."""

import csv
import random
import shutil
import subprocess

from tests.e2e import ghc_debug
from tests.e2e.ghc_debug import FIXTURES
from tests.e2e.saved import SavedCase
from tests.harness import product
from tests.harness.case import for_each, repeats

IPE, BLOCKED = "ghc-9.6.7-lazymap-ipe", "ghc-9.12.1-blocked"


class Generated(SavedCase):
    @for_each({"0.5": True, "0.6": False})
    def test_list_from_release(self, short_version):
        census = product.census(self.write("list", ghc_debug.list_snapshot(1000, short_version)))
        self.assertEqual(product.column(census, "bytes"), {"Main.Cell": 24_000})
        self.assertEqual(census["target"]["version"], "9.6.7")

    def test_truncated(self):
        cut = self.write("cut", ghc_debug.list_snapshot(1000)[:9000])
        self.assert_refused("truncated.*record 2 of 8", "census", cut)

    def test_tables_that_each_claim_a_page(self):
        tables = [(6, b"\0\1" + ghc_debug.pointer(page * 8192 + 16), ghc_debug.blob(bytes(16)))
                  for page in range(1000, 71_000)]
        self.assert_refused("too far apart", "census",
                            self.write("wide", ghc_debug.list_snapshot(3, more=tables)))

    def test_blocks_far_apart(self):
        block = bytes(2) + ghc_debug.pointer(ghc_debug.HEAP + (9 << 30)) + ghc_debug.blob(bytes(4096))
        self.assert_refused("too far apart", "retained",
                            self.write("wide", ghc_debug.list_snapshot(3, more=[(15, bytes(8), block)])))

    def test_any_damage_gets_an_answer_or_one_line(self):
        whole = ghc_debug.list_snapshot(3)
        dice = random.Random(1)
        for _ in repeats(100):
            damaged = bytearray(whole)
            damaged[dice.randrange(-220, 130)] = dice.randrange(256)
            done = product.run("retained", self.write("damaged", damaged), status=[0, 3, 4])
            self.assertEqual(len(done.stderr.splitlines()), done.returncode == 3)


class Fixtures(SavedCase):
    def setUp(self):
        if not FIXTURES.exists() or not shutil.which("zstd"):
            self.skipTest("the fixtures are absent")
        super().setUp()

    @for_each({IPE: IPE, BLOCKED: BLOCKED})
    def test_agrees_with_its_census_of(self, stem):
        path = FIXTURES / f"{stem}.snapshot.zst"
        statics = ghc_debug.static_constructors(subprocess.check_output(["zstd", "-dc", path]))
        with open(FIXTURES / f"{stem}.census.tsv") as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        theirs = {row["key"]: int(row["count"]) - statics[row["key"]] for row in rows}
        expected = {}
        for key, count in theirs.items():
            if count and not key.endswith("_STATIC"):
                package, module, name = key.split(":", 2) if ":" in key else ("", "", key)
                expected[f"{package}:{module}.{name}" if package else name] = count
        self.assertEqual(product.column(product.census(path, "--by", "closure-type"), "objects"), expected)

    def test_names_and_threads(self):
        census = product.run("census", FIXTURES / f"{IPE}.snapshot.zst").stdout
        self.assertIn("Main.lazyMap (Leaks.hs:19)", census)
        threads = product.ask("threads", FIXTURES / f"{BLOCKED}.snapshot.zst")
        self.assertEqual((threads["groups"][0]["count"], threads["groups"][0]["state"]), (100, "mvar"))

    @for_each({"whole": [], "redacted": ["--redact"]})
    def test_saved_as_ours(self, options):
        path = FIXTURES / f"{IPE}.snapshot.zst"
        product.run("snapshot", path, "-o", self.folder / "ours", *options)
        self.assertEqual(product.census(self.folder / "ours")["rows"], product.census(path)["rows"])
