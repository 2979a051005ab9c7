"""The ledger against the kernel's figures, and each finding on a leaking program and its repaired twin."""

import re
from pathlib import Path

from tests.harness import build, product
from tests.harness.case import QUICK, Case, for_each

REQUESTS = 40_000
CHECK_FAILED = 1
OLD_AND_NEW = {name: name for name in [build.SYSTEM_GHC, *([] if QUICK else build.OTHER_GHCS[-1:])]}

# The kind, and what its summary and its remedy must say.
LEAKS = {
    "counter": ("thunk-chain", "IORef.* chain of 200,000 thunks", "modifyIORef'"),
    "stats": ("thunk-chain", "field of Main.Stats in a TVar.* 120,000 thunks", "field strict"),
    "versions": ("thunk-chain", "field of Main.Stats in an MVar", "field strict"),
    "histogram": ("thunk-chain", "Map.* 40,000 chains", "Data.Map.Strict"),
    "state": ("thunk-chain", "stack of thread", "modify'"),
    "writer": ("thunk-chain", "stack of thread", "Writer"),
    "lazy-state": ("thunk-chain", "stack of thread", "State.Strict"),
    "buckets": ("thunk-chain", "field of Main.Histogram in an IORef", "field strict"),
    "lazy-copy": ("thunk-holder", "Map.* 500 thunks.* 500 (byte array|ByteString)s", "Evaluate"),
    "pipe": ("caf", "Main.Yield", "-fno-full-laziness"),
    "broadcast": ("unread-channel", " Chan.* 120,00[01] unread", "dupChan"),
    "wrappers": ("weak-pileup", r"2,0\d\d stable pointers", "freeHaskellFunPtr"),
    "report": ("thunk-holder", "field of Main.Report.* Map of 80,000 entries", "Evaluate"),
    "summaries": ("thunk-holder", "2,000 thunks", "Evaluate"),
    "callback": ("thunk-holder", "one closure.* Map of 80,000 entries", "captures"),
    "generations": ("thunk-holder", "Main.World.* older version", "Each version"),
    "composition": ("thunk-holder", "chain of 200,000 closures", "wraps"),
    "constant": ("caf", "list of 300,000 entries", "-fno-full-laziness"),
    "chan": ("unread-channel", " Chan.* 120,00[01] unread", "dupChan"),
    "tchan": ("unread-channel", "TChan.* 120,00[01] unread", "newBroadcastTChan"),
    "tqueue": ("unread-channel", "TQueue.* 120,00[01] unread", "TBQueue"),
    "workers": ("thread-pileup", "5,000 threads.*MVar", "withAsync"),
    "registry": ("thread-pileup", "Map in an IORef.* 5,000 finished", "mkWeakThreadId"),
    "recursion": ("deep-stack", r"400,0\d\d frames", "tail call"),
    "forcing": ("deep-stack", "forcing a chain of thunks", "where the thunks were made"),
    "headers": ("slice", "500 ByteString slices of 8.00 kB", "ByteString.copy"),
    "titles": ("slice", "500 Text slices", "Text.copy"),
    "cookies": ("slice", "500 ByteString slices of 8.00 kB in all, unpacked in Main.Cookie", "String.copy"),
    "rows": ("slice", "Map.* Text slices of .* unpacked in Main.Row", "Text.copy"),
    "trie": ("caf", "Main.Trie", "depend on an argument"),
    "bounded": ("unread-channel", "TQueue", "TBQueue"),
    "mailboxes": ("unread-channel", "TQueue.* others like it.* 80,000 unread", "TBQueue"),
    "recent": ("thunk-chain", "list in an IORef", "only its first cell"),
    "retrying": ("deep-stack", "catch frame", "inside catch"),
    "labels": ("duplicates", "40,000 Texts.* 20 distinct", "Intern"),
    "tokens": ("pinned-fragmentation", "Map", "ShortByteString"),
    "countries": ("duplicates", "20,000 lists.* 20 distinct", "Intern"),
    "blobs": ("duplicates", "200 ByteStrings.* 2 distinct", "Intern"),
    "finalizers": ("weak-pileup", r"40,0\d\d weak pointers.*IORef", "finalize"),
    "handles": ("weak-pileup", r"120,0\d\d stable pointers", "freeStablePtr"),
    "buffers": ("foreign-memory", "malloc", "never freed"),
}


class LeaksCase(Case):
    def leaking(self, name, *flags, variant="leaky", toolchain=build.SYSTEM_GHC):
        program = build.haskell("Leaks", "-optl-s", toolchain=toolchain)
        return self.start_ready(program, name, variant, "+RTS", *flags)


class Findings(LeaksCase):
    @for_each(OLD_AND_NEW)
    def test_twins(self, toolchain):
        for name, (kind, summary, remedy) in LEAKS.items():
            with self.subTest(name):
                fixed = self.leaking(name, variant="fixed", toolchain=toolchain)
                self.assertEqual(product.ask("leaks", fixed.pid)["findings"], [])
                target = self.leaking(name, toolchain=toolchain)
                answer = product.ask("leaks", target.pid)
                self.assertEqual([finding["kind"] for finding in answer["findings"]], [kind])
                finding = answer["findings"][0]
                self.assertRegex(finding["summary"], summary)
                self.assertIn(remedy, finding["remedy"])
                self.assertGreater(finding["bytes"], answer["total"]["bytes"] / 2)
                if kind != "foreign-memory":
                    self.assertRegex(finding["path"][0]["name"], "thread|CAF|stable pointer")
            self.doCleanups()

    @for_each(OLD_AND_NEW)
    def test_healthy_programs_that_resemble_leaks(self, toolchain):
        for name in ["tables", "index", "parsing", "images", "pool", "boards"]:
            with self.subTest(name):
                answer = product.ask("leaks", self.leaking(name, toolchain=toolchain).pid)
                self.assertGreater(answer["total"]["bytes"], 3e6)
                self.assertEqual(answer["findings"], [])

    def test_a_large_strict_map_is_no_finding(self):
        target = self.leaking("growing")
        self.assertEqual(product.ask("leaks", target.pid)["findings"], [])
        self.assertNotIn("Findings", product.run(target.pid).stdout)

    def test_a_crowd_hides_no_other_cause(self):
        answer = product.ask("leaks", self.leaking("crowded").pid)
        findings = {finding["kind"]: finding for finding in answer["findings"]}
        self.assertCountEqual(findings, ["deep-stack", "thunk-chain", "thread-pileup"])
        self.assertRegex(findings["deep-stack"]["summary"], r"800,0\d\d frames")
        # A new thread has 1 KiB.
        self.assertAlmostEqual(findings["thread-pileup"]["bytes"], REQUESTS // 8 * 1024, delta=5e5)

    def test_snapshots_keep_the_findings_that_they_can(self):
        target = self.leaking("everything")
        live = [finding["kind"] for finding in product.ask("leaks", target.pid)["findings"]]
        for options, lost in [([], []), (["--redact"], ["slice"])]:
            saved = target.folder / f"saved{len(options)}"
            product.run("snapshot", target.pid, "-o", saved, *options)
            kinds = [finding["kind"] for finding in product.ask("leaks", saved)["findings"]]
            self.assertCountEqual(kinds + lost, live)

    def test_several_causes_lead_the_first_screen(self):
        target = self.leaking("everything")
        findings = product.ask("leaks", target.pid)["findings"]
        self.assertCountEqual([finding["kind"] for finding in findings],
                              ["thunk-chain", "unread-channel", "slice", "thread-pileup", "foreign-memory"])
        sizes = [finding["bytes"] for finding in findings]
        self.assertEqual(sizes, sorted(sizes, reverse=True))
        screen = product.run(target.pid).stdout
        self.assert_fits_a_screen(screen)
        order = ["Runtime", "Memory", "Findings", findings[0]["kind"], "What holds", "What fills", "Threads"]
        self.assertRegex(screen, re.compile(".*".join(order), re.DOTALL))


def kernel_figures(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]
    return {line.split(":")[0]: 1024 * int(line.split()[1]) for line in lines}


class Ledger(LeaksCase):
    def ledger(self, target):
        answer = product.ask("memory", target.pid)
        rows = product.column(answer, "bytes")
        resident = kernel_figures(target.pid)["Rss"]
        self.assertEqual(sum(rows.values()), answer["resident"])
        self.assertAlmostEqual(answer["resident"], resident, delta=resident / 100)
        return answer, rows

    @for_each({"copying": [], "compacting": ["-c"], "non-moving": ["-xn"], "three generations": ["-G3"]})
    def test_adds_up(self, flags):
        answer, rows = self.ledger(self.leaking("counter", *flags))
        live = answer["total"]["bytes"]
        self.assertAlmostEqual(rows["live objects"], live, delta=live / 100)
        self.assertEqual(sum(generation["live"] for generation in answer["generations"]), live)
        self.assertLess(rows["malloc"], 2e6)
        self.assertGreater(answer["reserved"], 1e9)

    def test_nursery(self):
        answer, rows = self.ledger(self.leaking("headers", "-A4m", variant="fixed"))
        self.assertAlmostEqual(answer["generations"][0]["bytes"], 4 << 20, delta=1 << 19)
        self.assertLess(rows["nursery"], answer["generations"][0]["bytes"])
        _, rows = self.ledger(self.leaking("histogram", "-A4m", variant="fixed"))
        self.assertAlmostEqual(rows["nursery"], 4 << 20, delta=1 << 19)

    def test_malloc(self):
        _, rows = self.ledger(self.leaking("buffers"))
        self.assertAlmostEqual(rows["malloc"], REQUESTS // 40 * 40_000, delta=1e6)

    def test_pinned_waste(self):
        answer, rows = self.ledger(self.leaking("tokens"))
        blocks = REQUESTS // 16
        self.assertAlmostEqual(rows["pinned waste"], blocks * 4096, delta=blocks * 4096 / 4)
        self.assertGreater(answer["occupancy"]["pinned_blocks"]["counts"][1], blocks * 3 / 4)

    def test_headroom_leaves_out_what_is_never_copied(self):
        for name, size in [("counter", r"[\d.]+ MB"), ("blobs", r"[\d.]+ kB")]:
            answer, _ = self.ledger(self.leaking(name))
            self.assertGreater(answer["total"]["bytes"], 6e6)
            self.assertRegex(" ".join(answer["explanations"]), f"needs up to {size} more")

    def test_unused_stack(self):
        # A new thread's stack is 1 KiB, and a blocked one uses a few frames of it.
        _, rows = self.ledger(self.leaking("workers"))
        self.assertAlmostEqual(rows["unused stack"], REQUESTS // 8 * 800, delta=REQUESTS // 8 * 100)

    def test_garbage_becomes_free_or_is_given_back(self):
        target = self.leaking("dropping")
        _, before = self.ledger(target)
        self.assertGreater(before["garbage"], 30e6)
        target.send()
        target.expect("ready")
        _, after = self.ledger(target)
        self.assertLess(after["garbage"], 1e6)
        lazy = kernel_figures(target.pid)["LazyFree"]
        self.assertAlmostEqual(after["given back lazily"], lazy, delta=1e6)
        self.assertIn("VIRT", product.run("memory", target.pid).stdout)


class Limits(LeaksCase):
    def test_limits_hold_or_fail_with_evidence(self):
        pid = self.leaking("report").pid
        live = product.census(pid)["total"]["bytes"]
        product.run("check", pid, "--max-live", live, "--max-count", "Order=80000", "--max-count", "World=0")
        product.run("check", pid, "--max-live", "1.5 GiB")
        for limit, evidence in [(["--max-live", live - 1], "Map, 80,000 entries"),
                                (["--max-live", "5mb"], "limit is 5.00 MB"),
                                (["--max-count", "Order=79999"], "Main.Report"),
                                (["--no-findings"], "thunk-holder")]:
            self.assertIn(evidence, product.run("check", pid, *limit, status=[CHECK_FAILED]).stdout)
        answer = product.ask("check", pid, "--max-live=2G", "--max-count=Order=1", status=[CHECK_FAILED])
        self.assertEqual([(check["passed"], check["actual"]) for check in answer["checks"]],
                         [(True, live), (False, 2 * REQUESTS)])
        product.run("check", self.leaking("report", variant="fixed").pid, "--no-findings")

    def test_bad_limits(self):
        pid = self.leaking("counter", variant="fixed").pid
        self.assert_refused("nothing to check", "check", pid, status=product.USAGE)
        self.assert_refused("WHAT=N", "check", pid, "--max-count", "Order", status=product.USAGE)
        self.assert_refused("a size", "check", pid, "--max-live", "lots", status=product.USAGE)
