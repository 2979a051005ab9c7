"""The Haskell binding, whose own test suite compares it with ghc-heap."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.e2e import manual
from tests.harness import binding, product
from tests.harness.case import QUICK, Case, for_each

SESSION = """
import Heapwright
import qualified GHC.Exts.Heap as Heap
data Tree = Leaf | Node Tree Int Tree
let xs = map (* 1000) [1 .. 3] :: [Int]
let tree = Node Leaf (sum xs) Leaf
tree `seq` length xs
map (map (\\step -> (stepField step, stepRepeat step)) . thunkPath) <$> thunksIn xs
sum xs
System.Mem.performGC
inspect (xs, xs)
sizeOf xs
thunksIn xs
let kind t = show . Heap.tipe . Heap.info <$> Heap.getClosureData t
case tree of t@Node {} -> (,,) <$> kind t <*> (closureType <$> closure t) <*> (closureName <$> closure t)
snapshotSelf "ghci.snapshot"
"""


@unittest.skipIf(QUICK, "the binding's programs are not built for slow builds")
class Binding(Case):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output(self, *command, **options):
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=self.folder,
                              env={**binding.environment(), "HOME": str(self.folder),
                                   "TMPDIR": str(self.folder)}, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def check_snapshot(self):
        snapshot = self.folder / "heapwright-spec.snapshot"
        self.assertEqual(snapshot.stat().st_mode & 0o777, 0o600)
        census = product.census(snapshot)
        objects = product.column(census, "objects")
        self.assertEqual((objects["Main.Order"], objects["Main.Marker"]), (4321, 500 + 1000))
        self.assertEqual(census["guessed"]["objects"], 0)
        # The runtime's own threads may have been running, and then this one says that it lacks something.
        census = product.census(f"{snapshot}.unstopped", status=[product.DONE, product.INCOMPLETE])
        self.assertEqual(product.column(census, "objects")["Main.Order"], 4321)

    @for_each({name: name for name in ["8.10.7", "9.12.1"]})
    def test_agrees_with_ghc_heap_on(self, toolchain):
        tests = binding.PACKAGE / "test"
        spec = binding.program(self.folder, [tests / "Spec.hs", tests / "decode.c"], "-threaded",
                               "-with-rtsopts=-N3", toolchain=toolchain)
        self.assertEqual(self.output(spec, self.folder), "passed\n")
        self.check_snapshot()

    @unittest.skipUnless(shutil.which("cabal"), "cabal is absent")
    def test_builds_offline_and_works_in_ghci(self):
        shutil.copytree(binding.PACKAGE, self.folder, dirs_exist_ok=True)
        for line in re.findall(r"(?m)^cabal .*", manual.PAGES["haskell"].read_text()):
            said = self.output(*line.split(), "-O0", "--ghc-options=-Werror")
        self.assertIn("spec: PASS", said)
        database = next(self.folder.glob("dist-newstyle/packagedb/*"))
        lines = self.output("ghci", "-v0", "-ignore-dot-ghci", "-package-db", database, "-package",
                            "heapwright", input=SESSION).splitlines()
        self.assertEqual(lines, ["3", "[[(0,1)],[(1,1),(0,1)],[(1,2),(0,1)]]", "6000",
                                 "let x1 = [1000, 2000, 3000] in (x1, x1)", str(3 * (24 + 16)), "[]",
                                 '("CONSTR","CONSTR","Ghci1.Node")'])
        census = product.census(self.folder / "ghci.snapshot")
        self.assertEqual(product.column(census, "objects")["Ghci1.Node"], 1)
