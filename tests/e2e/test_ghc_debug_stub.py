"""ghc-debug's stub gives the answers that a snapshot does, and its program runs on whatever happens."""

import array
import json
import os
import random
import shutil
import signal
import struct
import subprocess

from tests.e2e import ghc_debug, ghc_debug_stub as wire
from tests.e2e.ghc_debug_stub import Stub
from tests.e2e.saved import SavedCase
from tests.harness import product
from tests.harness.case import for_each, repeats
from tests.harness.process import PATIENCE

STAGES = {"version": wire.VERSION, "pause": wire.PAUSE, "blocks": wire.BLOCKS, "tables": wire.TABLE,
          "resume": wire.RESUME}


class StubCase(SavedCase):
    def stub(self, replies=None, by_tcp=False, **how):
        # A socket's path is short, and the folder's may not be.
        folder = os.open(self.folder, os.O_PATH)
        self.addCleanup(os.close, folder)
        (self.folder / "socket").unlink(missing_ok=True)
        path = None if by_tcp else f"/proc/{os.getpid()}/fd/{folder}/socket"
        stub = Stub(replies or wire.list_program(1000), path, **how)
        self.addCleanup(stub.go_on.set)
        return stub


class Generated(StubCase):
    @for_each({"unix": False, "tcp": True})
    def test_list_over(self, by_tcp):
        stub = self.stub(wire.list_program(100_000), by_tcp)
        census = product.census(stub.name)
        self.assertEqual(product.column(census, "bytes"), {"Main.Cell": 2_400_000})
        self.assertGreater(census["target"]["pause_ms"], 0)
        self.assertEqual(stub.outcome(), [])

    def test_release_with_short_version(self):
        stub = self.stub(wire.list_program(1000) | {(wire.VERSION, b""): struct.pack(">II", 902, 8)})
        self.assertEqual(product.census(stub.name)["target"]["version"], "9.2.8")

    def test_constructor_without_a_name_is_not_asked_for_one(self):
        replies, info = wire.list_program(1000), ghc_debug.pointer(ghc_debug.END_INFO)
        replies[wire.TABLE, b"\0\1" + info] = ghc_debug.blob(struct.pack("<4I", 0, 0, 7, 0))
        del replies[wire.CONSTRUCTOR, info]
        stub = self.stub(replies)
        product.census(stub.name)
        self.assertEqual(stub.outcome(), [])

    @for_each(STAGES)
    def test_killed_during(self, stage):
        for number, by_tcp in (signal.SIGKILL, False), (signal.SIGINT, True):
            stub = self.stub(by_tcp=by_tcp, stall_at=stage)
            with subprocess.Popen(product.command("census", stub.name), start_new_session=True,
                                  stdout=subprocess.PIPE) as process:
                self.assertTrue(stub.stalled.wait(PATIENCE))
                os.killpg(process.pid, number)
                process.communicate(timeout=PATIENCE)
            self.assertEqual(stub.outcome(), [])

    def test_max_pause(self):
        stub = self.stub(stall_at=wire.BLOCKS)
        self.assert_refused("--max-pause.*will be resumed", "census", stub.name, "--max-pause", "500ms")
        self.assertEqual(stub.outcome(), [])
        self.assertEqual(stub.asked[-2:], [wire.BLOCKS, wire.RESUME])

    def test_blocks_that_would_overrun_the_pause_are_not_asked_for(self):
        stub = self.stub(wire.with_runtime(wire.list_program(1000), 200_000_000))
        self.assert_refused("its 819 GB of blocks, and --max-pause is 10 s", "census", stub.name)
        self.assertEqual(stub.outcome(), [])
        self.assertNotIn(wire.BLOCKS, stub.asked)

    def test_more_static_closures_than_any_program_has(self):
        roots = array.array("Q", range(0x1000000, 0x1000000 + 8 * 2_100_000, 8)).tobytes()
        stub = self.stub(wire.list_program(1000) | {(wire.ROOTS, b""): roots})
        self.assert_refused("more roots, static closures", "census", stub.name, "--max-pause", "60s")
        self.assertEqual(stub.outcome(), [])

    def test_no_pause_allowed(self):
        stub = self.stub()
        self.assert_refused("--max-pause", "census", stub.name, "--max-pause", "0")
        self.assertEqual((stub.outcome(), stub.asked), ([], [wire.VERSION]))

    def test_silent(self):
        stub = self.stub(stall_at=wire.VERSION)
        self.assert_refused("does not answer", "census", stub.name, "--max-wait", "0")
        self.assertEqual((stub.outcome(), stub.asked), ([], [wire.VERSION]))

    def test_paused_by_another_is_left_so(self):
        stub = self.stub(paused=True)
        self.assert_refused("paused already", "census", stub.name)
        self.assertEqual((stub.outcome(), stub.asked), (["left paused"], [wire.VERSION, wire.PAUSE]))

    def test_unknown_ghc_is_not_paused(self):
        stub = self.stub({(wire.VERSION, b""): struct.pack(">IIBB", 1302, 1, 0, 1)})
        self.assert_refused("13.2.1, which is not supported", "census", stub.name)
        self.assertEqual((stub.outcome(), stub.asked), ([], [wire.VERSION]))

    def test_program_dies(self):
        replies = wire.list_program(1000)
        del replies[wire.ROOTS, b""]
        self.assert_refused("closed the connection", "census", self.stub(replies).name)

    def test_any_reply_cut_short_still_resumes(self):
        dice = random.Random(1)
        for _ in repeats(20):
            replies = wire.list_program(1000)
            request = dice.choice([request for request, reply in replies.items() if reply])
            replies[request] = replies[request][:-dice.choice([1, 3, 5])]
            stub = self.stub(replies)
            self.assert_refused("does not answer as", "census", stub.name)
            self.assertEqual(stub.outcome(), [])

    def test_bad_addresses(self):
        self.assert_refused("cannot connect.*No such file", "census", "unix:absent", cwd=self.folder)
        for name in "unix:", "unix:" + "x" * 200, "tcp:", "tcp:80", "tcp::80", "tcp:127.0.0.1:65536":
            product.run("census", name, status=[product.USAGE])


class Recorded(StubCase):
    @for_each({"unix": False, "tcp": True})
    def test_agrees_with_the_snapshot_over(self, by_tcp):
        if not ghc_debug.FIXTURES.exists() or not shutil.which("zstd"):
            self.skipTest("the fixtures are absent")
        stem = ghc_debug.FIXTURES / "ghc-9.6.7-lazymap-ipe"
        replies = wire.recorded(*(subprocess.check_output(["zstd", "-dc", f"{stem}.wire.{side}.bin.zst"])
                                  for side in ("client", "stub")))
        stub = self.stub(wire.with_runtime(replies, 1000), by_tcp)
        done = product.run("census", stub.name, "--json", "--limit", 0, status=[0, 3, 4])
        self.assertEqual((stub.outcome(), done.returncode), ([], 0))
        self.assertEqual(json.loads(done.stdout)["rows"], product.census(f"{stem}.snapshot.zst")["rows"])
