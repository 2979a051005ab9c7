"""diff, watch and run, on a program that adds orders at a known rate, or when it is told to."""

import json
import signal
import subprocess
import time
from pathlib import Path

from tests.e2e.test_leaks import LeaksCase
from tests.harness import build, product
from tests.harness.process import PATIENCE, wait_until

BATCH, ORDERS_A_SECOND = 10_000, 4000
ORDER, ENTRY = 24, 48 + 16 + 24


def grow(target):
    target.send()
    target.expect("ready")


class Diff(LeaksCase):
    def test_growth_between_a_snapshot_and_the_process(self):
        target = self.leaking("growing")
        old = target.folder / "old"
        product.run("snapshot", target.pid, "-o", old)
        self.assertIn("Nothing has changed", product.run("diff", old, target.pid).stdout)
        grow(target)
        grow(target)
        for sign, moments in [(1, [old, target.pid]), (-1, [target.pid, old])]:
            answer = product.ask("diff", *moments)
            rows = {row["name"]: row for row in answer["rows"]}
            self.assertEqual(rows["Main.Order"]["objects"], sign * 2 * BATCH)
            self.assertEqual(rows["Main.Order"]["bytes"], sign * 2 * BATCH * ORDER)
            self.assertNotIn("Main.Stats", rows)
            holder = answer["holders"][0]
            self.assertRegex(holder["name"], r"^thread \d.*MUT_VAR → Map$")
            self.assertEqual(holder["bytes"], sign * 2 * BATCH * ENTRY)
            self.assertEqual(rows["Main.Order"]["holder"], holder["name"])

    def test_a_pending_update_moves_nothing(self):
        target = self.leaking("wrapping")
        old = target.folder / "old"
        product.run("snapshot", target.pid, "-o", old)
        grow(target)
        answer = product.ask("diff", old, target.pid)
        self.assertGreater(answer["total"]["new"]["bytes"], 3e6)
        self.assertEqual([holder for holder in answer["holders"] if abs(holder["bytes"]) > 1e5], [])


class Watch(LeaksCase):
    def watching(self, target, *arguments):
        watch = subprocess.Popen(product.command("watch", target.pid, "--interval", "50ms", *arguments),
                                 cwd=target.folder, stdout=subprocess.PIPE, text=True)
        self.addCleanup(watch.communicate)
        self.addCleanup(watch.kill)
        return watch

    def test_steady_growth_and_its_profile(self):
        target = self.leaking("ticking")
        profile = target.folder / "heap.hp"
        watch = self.watching(target, "-o", profile, "--json", "--interval", "400ms")

        def samples():
            return profile.read_text().count("END_SAMPLE") if profile.exists() else 0

        wait_until(lambda: samples() >= 5, "there are five samples", interval=0.05)
        watch.send_signal(signal.SIGINT)
        answer = json.loads(watch.stdout.read())
        self.assertEqual(watch.wait(PATIENCE), product.DONE)
        steady = {row["name"]: row for row in answer["rows"] if row["steady"]}
        self.assertNotIn("Main.Stats", steady)
        self.assertAlmostEqual(steady["Main.Order"]["slope"] / (ORDERS_A_SECOND * ORDER), 1, delta=0.5)
        self.assertRegex(steady["Main.Order"]["holder"], "MUT_VAR → Map$")
        self.assertEqual(answer["samples"], samples())
        subprocess.run(["hp2ps", profile.name], cwd=target.folder, check=True)
        self.assertIn("Main.Order", profile.with_suffix(".ps").read_text())

    def test_samples_are_spaced_by_their_pauses(self):
        target = self.leaking("growing")
        answer = product.ask("watch", target.pid, "--interval", "0", "--samples", 3)
        self.assertEqual(answer["samples"], 3)
        earlier_pauses = answer["paused_ms"] - answer["target"]["pause_ms"]
        self.assertLessEqual(earlier_pauses / 1000, 0.02 * answer["seconds"])
        self.assertFalse(any(row["steady"] for row in answer["rows"]))

    def test_the_duration_ends_a_watch_that_has_fallen_behind(self):
        watch = self.watching(self.leaking("counter", variant="fixed"), "--interval=1s", "--duration=0.9s")
        self.assertIn("live", watch.stdout.readline())
        watch.send_signal(signal.SIGSTOP)
        time.sleep(1)
        watch.send_signal(signal.SIGCONT)
        self.assertRegex(watch.stdout.read(), r"\b1 sample")

    def test_snapshot_at_a_size_and_the_end_of_the_process(self):
        target = self.leaking("growing")
        resident = product.ask("memory", target.pid)["resident"]
        watch = self.watching(target, "--snapshot-at", resident + 5_000_000, "--snapshot-file", "saved")
        self.assertIn("live", watch.stdout.readline())
        saved = target.folder / "saved"
        self.assertFalse(saved.exists())
        for _ in range(12):
            grow(target)
        wait_until(saved.exists, "the snapshot is saved")
        target.process.kill()
        self.assertIn("Saved a snapshot", watch.stdout.read())
        self.assertEqual(watch.wait(PATIENCE), product.DONE)
        self.assertGreater(product.column(product.census(saved), "objects")["Main.Order"], BATCH)

    def test_refusals(self):
        self.assert_refused("only a running process", "watch", Path(__file__))
        self.assert_refused("ghc-debug's socket", "watch", "unix:nowhere")
        pid = self.leaking("growing").pid
        self.assert_refused("a percentage", "watch", pid, "--snapshot-at", "120%", status=product.USAGE)


class Run(LeaksCase):
    def test_reports_the_peak_behind_a_wrapper(self):
        program = build.haskell("Leaks", "-optl-s")
        run = self.start(*product.command("run", "--json", "-o", "peak", "--", "sh", "-c",
                                          f"'{program}' swelling leaky; exit 7"))
        run.expect("ready")
        self.assertEqual(run.process.wait(PATIENCE), 7)
        answer = json.loads((run.folder / "peak").read_text())
        self.assertEqual(answer["target"]["program"], "Leaks")
        self.assertEqual([finding["kind"] for finding in answer["findings"]], ["thunk-chain"])

    def test_streams_and_status_pass_through(self):
        done = subprocess.run(product.command("run", "--", "sh", "-c", "cat; echo oops >&2; exit 3"),
                              input="--json\n", capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual((done.returncode, done.stdout), (3, "--json\n"))
        self.assertRegex(done.stderr, "^oops\nheapwright: no report")

    def test_signals_pass_through(self):
        for script, status in [("trap 'exit 9' TERM; echo ready; read line", 9),
                               ("echo ready; read line", -signal.SIGTERM)]:
            run = self.start_ready(*product.command("run", "--", "sh", "-c", script))
            run.process.terminate()
            self.assertEqual(run.process.wait(PATIENCE), status)

    def test_refusals(self):
        self.assert_refused("cannot run /nowhere: no such file", "run", "--", "/nowhere")
        self.assert_refused("usage", "run", status=product.USAGE)
