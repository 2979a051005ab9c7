"""The census agrees with the runtime's own figures, and with markers of known size."""

import re

from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, Case, for_each

MARKER = 1000
# With this interval the only census is the one that Zoo.c asks for.
ORACLE = ["-T", "-hT", "-i1000000"]
# A nursery this large lets the zoo reach its later stops without a collection.
NURSERY = "-A16m"

ZOO = (build.PROGRAMS / "Zoo.hs").read_text()
MARKERS = [name for name in re.findall(r"\| (\w+) !Marker", ZOO) if name != "Key"]
KINDS = {"CONSTR", "THUNK", "FUN", "PAP", "AP", "AP_STACK", "ARR_WORDS", "MUT_ARR_PTRS", "SMALL_MUT_ARR_PTRS",
         "MVAR", "TVAR", "MUT_VAR", "TSO", "STACK", "WEAK", "BCO", "BLACKHOLE"}


def last_bands(profile):
    samples = [text for text in re.findall(r"BEGIN_SAMPLE.*\n((?:.*\t\d+\n)*)", profile.read_text()) if text]
    bands = {}
    for name, size in (line.split("\t") for line in samples[-1].splitlines()):
        bands[name] = bands.get(name, 0) + int(size)
    return bands


def has_continuations(version):
    return [int(part) for part in version.split(".")] >= [9, 6]


class OracleCase(Case):
    def next_stop(self, target):
        figures = target.read_numbers()
        target.wait_until_stopped()
        return figures

    def assert_live_bytes(self, target, figures):
        self.assertEqual(product.census(target.pid)["accounting"]["live_bytes"], figures["live_bytes"])

    def assert_bands(self, target):
        census = product.census(target.pid, "--by", "closure-type")
        ours, theirs = product.column(census, "bytes"), last_bands(next(target.folder.glob("*.hp")))
        self.assertEqual(sum(ours.values()), census["total"]["bytes"])
        self.assertEqual(census["guessed"], {"objects": 0, "bytes": 0})

        # -hT charges a compact region as one lump, and pinned objects by the block or not at all.
        # The live bytes are the exact check on those.
        accounting = census["accounting"]
        theirs.pop("COMPACT_NFDATA", None)
        in_regions = ours.pop("COMPACT_NFDATA", 0) + ours.pop("main:Main.InCompact", 0)
        self.assertEqual(in_regions, accounting["compact_bytes"])
        self.assertGreaterEqual(theirs.pop("ARR_WORDS"), ours.pop("ARR_WORDS") - accounting["pinned_bytes"])
        self.assertEqual(ours, theirs)


class Zoo(OracleCase):
    def start_zoo(self, flags, rts=(), toolchain=build.SYSTEM_GHC, oracle=ORACLE):
        self.version = build.ghc_version(toolchain)
        self.cell = 32 if "-prof" in flags else 16
        target = self.start(build.haskell("Zoo", *flags, toolchain=toolchain), "+RTS", *oracle, NURSERY, *rts)
        return target, self.next_stop(target)

    def assert_markers(self, target, *absent):
        """Every marker is whole, except those whose names start with one of `absent`."""
        if not has_continuations(self.version):
            absent += ("InContinuation",)
        census = product.census(target.pid)
        self.assertEqual(census["target"]["version"], self.version)
        expected = {f"Main.{name}": MARKER for name in MARKERS if not name.startswith(absent)}
        for key, unit in ("objects", 1), ("bytes", self.cell):
            found = {name: figure for name, figure in product.column(census, key).items()
                     if name.removeprefix("Main.") in MARKERS}
            self.assertEqual(found, {name: count * unit for name, count in expected.items()})

    def assert_markers_before_and_after_dropping(self, target, figures):
        self.assert_markers(target, "Dead", "Young", "InSpark")
        target.resume()
        self.assertEqual(self.next_stop(target), figures, "the garbage was collected")
        self.assert_markers(target, "Dead", "Doomed", "InSpark")

    def assert_exact(self, *arguments, **options):
        target, figures = self.start_zoo(*arguments, **options)
        self.assert_bands(target)
        self.assert_live_bytes(target, figures)
        self.assert_markers_before_and_after_dropping(target, figures)
        return target

    @for_each(TOOLCHAINS)
    def test_plain(self, toolchain):
        self.assert_exact(["-optl-s"], toolchain=toolchain)

    @for_each(TOOLCHAINS)
    def test_threaded(self, toolchain):
        target = self.assert_exact(["-threaded", "-optl-s"], toolchain=toolchain)
        target.resume()
        self.next_stop(target)
        self.assertEqual(product.column(product.census(target.pid), "objects").get("Main.InSpark"), MARKER)

    @for_each({
        "symbols": ["-threaded"],
        "debug_runtime": ["-threaded", "-debug"],
        "shared_libraries": ["-dynamic"],
        "shared_libraries_threaded": ["-dynamic", "-threaded", "-optl-s"],
        "position_independence": ["-dynamic", "-fPIE", "-pie", "-threaded", "-optl-s"],
    })
    def test_built_with(self, flags):
        self.assert_exact(flags)

    @for_each({flags: flags.split()
               for flags in ["-N4", "-G1", "-G3", "-c", "-M128m -c1", "-N2 -n1m -kc2k -kb256"]})
    def test_run_with(self, rts):
        self.assert_exact(["-threaded"], rts)

    @for_each({"plain": [], "threaded": ["-threaded"]})
    def test_profiled(self, flags):
        # Its bands leave out the profiling header, so they are no oracle.
        target, figures = self.start_zoo(["-prof", *flags])
        self.assert_live_bytes(target, figures)
        self.assert_markers_before_and_after_dropping(target, figures)

    @for_each(TOOLCHAINS)
    def test_non_moving(self, toolchain):
        # This collector rounds sizes up to its slots, and takes no census.
        target, figures = self.start_zoo(["-threaded", "-optl-s"], ["-xn"], toolchain, oracle=["-T"])
        self.assert_markers_before_and_after_dropping(target, figures)

    @for_each(TOOLCHAINS)
    def test_kinds(self, toolchain):
        target, _ = self.start_zoo(["-optl-s"], toolchain=toolchain)
        census = product.census(target.pid, "--by", "kind")
        kinds = product.column(census, "objects")
        self.assertLessEqual(KINDS, set(kinds))
        self.assertEqual("CONTINUATION" in kinds, has_continuations(self.version))
        self.assertEqual(sum(kinds.values()), census["total"]["objects"])

    def test_every_command_sees_the_same_heap(self):
        target, _ = self.start_zoo(["-threaded"])
        census = product.census(target.pid, "--jobs", 1)
        self.assertEqual(product.census(target.pid, "--jobs", 4)["rows"], census["rows"])
        self.assertEqual(product.ask(target.pid)["total"], census["total"])
        holders = product.ask("retained", target.pid, "--limit", 0)["rows"]
        self.assertEqual(sum(row["retained"] for row in holders), census["total"]["bytes"])

    def test_overview_counts_collections(self):
        target, figures = self.start_zoo(["-threaded"], ["-G3"])
        collections = product.ask(target.pid)["collections"]
        self.assertEqual((len(collections), sum(collections), collections[-1]),
                         (3, figures["collections"], figures["major_collections"]))

    def test_why_names_each_kind_of_root(self):
        target, _ = self.start_zoo(["-threaded"])
        for _ in range(2):
            target.resume()
            self.next_stop(target)
        expected = {"OnStack": "thread", "UnderDeepStack": "thread", "InNestedLog": "thread", "InCaf": "caf",
                    "BehindStaticData": "caf", "ByStablePointer": "stable-pointer", "InSpark": "spark"}
        found = {name: product.ask("why", target.pid, name)["paths"][0]["root"]["kind"] for name in expected}
        self.assertEqual(found, expected)


class Interpreter(OracleCase):
    def test_ghci(self):
        library = build.c("Zoo", "-shared", "-fPIC", f"-I{build.rts_headers()}", suffix=".so")
        target = self.start(build.ghc(), "--interactive", "-v0", "-ignore-dot-ghci", library,
                            "+RTS", *ORACLE, "-I0")
        target.send('foreign import ccall safe "collect_and_stop" collectAndStop :: IO ()')
        target.send("data Marker = End | Interpreted !Marker")
        target.send("let chain n = iterate Interpreted End !! n")
        # The marker is held by the interpreter's own frame.
        target.send(f"do {{ m <- return $! chain {MARKER}; collectAndStop; m `seq` return () }}")
        figures = self.next_stop(target)
        self.assert_bands(target)
        self.assert_live_bytes(target, figures)
        objects = product.column(product.census(target.pid), "objects")
        self.assertEqual([objects[name] for name in objects if name.endswith(".Interpreted")], [MARKER])
