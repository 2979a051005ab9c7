"""Whatever happens to heapwright, the target runs on and computes the right results."""

import fcntl
import json
import os
import random
import signal
import subprocess
import tempfile
import time

from tests.e2e.busy import MARKER, BusyCase
from tests.harness import build, product
from tests.harness.case import for_each, repeats
from tests.harness.process import PATIENCE, is_in_syscall, states, wait_until

# Enough heap that a signal can be aimed at the time when the target is held.
BALLAST = 16
SYS_WRITE, SYS_CLOCK_NANOSLEEP, SYS_EPOLL_WAIT = "1", "230", "232"
TELLTALE_FD = hex(100)


class Interruptions(BusyCase):
    def launch(self, target, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        # In a group of its own, as under a shell: the kernel drops SIGTSTP for an orphaned group.
        inspector = subprocess.Popen(product.command("census", target.pid, "--json", "--limit", 0),
                                     stdout=stdout, stderr=stderr, text=True, preexec_fn=os.setpgrp)
        self.addCleanup(inspector.__exit__, None, None, None)
        self.addCleanup(inspector.kill)
        return inspector

    def catch_in_capture(self, target):
        """Returns a heapwright that was just seen attached to the target."""
        for _ in range(100):
            inspector = self.launch(target)
            wait_until(lambda: inspector.poll() is not None or target.is_traced(), "the capture", interval=0)
            if inspector.returncode is None:
                return inspector
            self.assertEqual(inspector.returncode, product.DONE, inspector.communicate()[1])
        self.fail("the target was never seen attached")

    def test_sigkill_at_random_instants(self):
        target = self.start_busy(megabytes=BALLAST)
        instants = random.Random(1)
        start = time.monotonic()
        product.census(target.pid)
        whole_run = time.monotonic() - start
        for turn in repeats(200):
            # Most of a run is spent outside the capture, so aim every other kill at it.
            inspector, span = (self.catch_in_capture(target), 0.004) if turn % 2 else \
                (self.launch(target), whole_run)
            time.sleep(instants.uniform(0, span))
            inspector.kill()
            inspector.communicate(timeout=PATIENCE)
            self.assert_runs_on(target)
        self.assert_right(product.census(target.pid))

    def test_ctrl_z_during_a_capture(self):
        target = self.start_busy(megabytes=BALLAST)
        suspended = 0
        for _ in repeats(20):
            inspector = self.catch_in_capture(target)
            os.kill(inspector.pid, signal.SIGTSTP)
            wait_until(lambda: states(inspector.pid) in ({"T"}, {"Z"}), "heapwright stops or ends")
            suspended += states(inspector.pid) == {"T"}
            self.assert_runs_on(target)
            inspector.send_signal(signal.SIGCONT)
            self.assert_right(json.loads(inspector.communicate(timeout=PATIENCE)[0]))
        self.assertGreater(suspended, 0)

    def test_blocked_output(self):
        target = self.start_busy()
        reading, writing = os.pipe()
        with open(reading, "rb") as reader:
            with open(writing, "wb", buffering=0) as writer:
                filler = writer.write(b" " * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
                inspector = self.launch(target, stdout=writer, stderr=writer)
            wait_until(lambda: is_in_syscall(inspector.pid, SYS_WRITE), "heapwright blocks")
            self.assertFalse(target.is_traced())
            self.assert_runs_on(target)
            self.assert_right(json.loads(reader.read()[filler:]))

    def test_target_that_exits_during_a_capture(self):
        for _ in repeats(20):
            target = self.start_busy(megabytes=BALLAST)
            inspector = self.catch_in_capture(target)
            target.close()
            output, errors = inspector.communicate(timeout=PATIENCE)
            self.assertIn(inspector.returncode, [product.DONE, product.UNREADABLE], errors)
            if inspector.returncode == product.DONE:
                self.assert_right(json.loads(output))
            else:
                self.assertRegex(errors, r"\A.*(exited|ended|no such process).*\n\Z")


class Pauses(BusyCase):
    def test_stopped_target_stays_stopped(self):
        target = self.start_busy()
        for _ in repeats(20):
            target.stop()
            self.assert_right(product.census(target.pid))
            # On detach a thread passes through the running state on its way back to the stop.
            target.wait_until_stopped()
            target.resume()
            self.assert_runs_on(target)

    def test_max_pause(self):
        target = self.start_busy(megabytes=100)
        self.assert_refused("--max-pause", "census", target.pid, "--max-pause", "1ms")
        self.assert_runs_on(target)


class Sleepers(BusyCase):
    def sleep_through_captures(self, call, safety, syscall):
        """Returns the target, still asleep, and our end of the FIFO that wakes it."""
        target = self.start(build.haskell("Sleeper", "-threaded"), call, safety)
        os.mkfifo(target.folder / "fifo")
        fifo = open(target.folder / "fifo", "r+b", buffering=0)
        self.addCleanup(fifo.close)
        target.send()
        wait_until(lambda: is_in_syscall(target.pid, syscall, TELLTALE_FD), "the call blocks")
        # A thread that is left asleep shows no registers, and an unsafe call saves none.
        status = product.DONE if safety == "safe" else product.INCOMPLETE
        for _ in repeats(10):
            census = product.census(target.pid, status=[status])
            self.assertEqual(census["target"]["complete"], safety == "safe")
            if safety == "safe":
                self.assertEqual(product.column(census, "objects")["Main.Held"], MARKER)
        return target, fifo

    @for_each({"safe": "safe", "unsafe": "unsafe"})
    def test_epoll_wait(self, safety):
        target, fifo = self.sleep_through_captures("epoll_wait", safety, SYS_EPOLL_WAIT)
        fifo.write(b"!")
        target.expect("1")

    @for_each({"safe": "safe", "unsafe": "unsafe"})
    def test_large_write(self, safety):
        target, fifo = self.sleep_through_captures("write", safety, SYS_WRITE)
        drain = subprocess.Popen(["cat"], stdin=fifo, stdout=subprocess.DEVNULL)
        self.addCleanup(drain.wait)
        self.addCleanup(drain.kill)
        target.expect("1000000")


class Lifecycle(BusyCase):
    def test_first_thread_has_exited(self):
        target = self.start_ready(build.haskell("Lifecycle", "-threaded"), "orphan")
        wait_until(lambda: states(target.pid) == {"Z", "S"}, "only the others are left")
        census = product.census(target.pid)
        self.assertEqual((census["target"]["pid"], product.column(census, "objects")["Main.Held"]),
                         (target.pid, MARKER))
        target.send("unharmed")
        target.expect("unharmed")

    def test_exec_ends_a_profile(self):
        target = self.start_ready(build.haskell("Lifecycle", "-threaded"), "exec")
        with subprocess.Popen(product.command("profile", target.pid, "--wall", "--json"),
                              stdout=subprocess.PIPE) as profiler:
            self.addCleanup(profiler.kill)
            wait_until(lambda: is_in_syscall(profiler.pid, SYS_CLOCK_NANOSLEEP), "it samples")
            target.send()
            answer = json.loads(profiler.communicate(timeout=PATIENCE)[0])
        self.assertEqual(answer["target"]["program"], "Lifecycle")
        self.assertIsNone(target.process.poll())


class Spooling(BusyCase):
    def scratch(self, parent, in_memory):
        if (build.output_of("stat", "-f", "-c", "%T", parent) == "tmpfs") != in_memory:
            self.skipTest(f"{parent} is {'not ' * in_memory}a tmpfs")
        folder = tempfile.TemporaryDirectory(dir=parent)
        self.addCleanup(folder.cleanup)
        return folder.name

    def test_copy_that_does_not_fit_goes_to_an_unnamed_file(self):
        target = self.start_busy(megabytes=64)
        folder = self.scratch(build.CACHE, in_memory=False)
        self.assertFalse(product.census(target.pid)["target"]["spooled"])
        census = product.census(target.pid, "--max-memory", "32M", env={**os.environ, "TMPDIR": folder})
        self.assertTrue(census["target"]["spooled"])
        self.assert_right(census)
        self.assertEqual(os.listdir(folder), [])
        self.assert_runs_on(target)

    @for_each({"roomy": ("max", 4000, False), "tight": ("max", 600, True), "throttled": ("high", 600, True)})
    def test_cgroup_limit(self, case):
        """The cgroup's files are a mock, in a mount namespace of heapwright's own."""
        limit, megabytes, spooled = case
        if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
            self.skipTest("no mount namespace can be made")
        mock = f"""mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup &&
            echo {megabytes}000000 >memory.{limit} && echo 520000000 >memory.current &&
            echo inactive_file 0 >memory.stat && exec "$@" """
        target = self.start_busy(megabytes=64)
        census = product.census(target.pid, under=["unshare", "-m", "sh", "-c", mock, "sh"],
                                env={**os.environ, "TMPDIR": self.scratch(build.CACHE, in_memory=False)})
        self.assertEqual(census["target"]["spooled"], spooled)
        self.assert_right(census)

    def test_tmpfs_is_refused(self):
        folder = self.scratch("/dev/shm", in_memory=True)
        target = self.start_busy(megabytes=64)
        self.assert_refused("TMPDIR", "census", target.pid, "--max-memory", "32M",
                            env={**os.environ, "TMPDIR": folder})
        self.assert_runs_on(target)
