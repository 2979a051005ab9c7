"""The corners that Linux's manuals describe."""

import os
import subprocess
import tempfile
import termios
import tty

from tests.e2e.busy import BusyCase
from tests.harness import build, product
from tests.harness.case import for_each, repeats
from tests.harness.process import is_in_syscall, thread_files, wait_until

SYS_READ, SYS_EPOLL_WAIT = "0", "232"
TELLTALE_FD = hex(100)


class KernelCase(BusyCase):
    def launcher(self, *words):
        if subprocess.run([*words, "true"], capture_output=True).returncode:
            self.skipTest(f"{words[0]} is not permitted")
        return list(words)


class Stops(KernelCase):
    def test_exec_while_the_threads_are_being_stopped(self):
        """The exec waits for its tracer to reap the other threads, and PTRACE_SEIZE waits for the exec."""
        for _ in repeats(10):
            with self.start_ready(build.haskell("Hazards", "-threaded")) as target:
                while len(os.listdir(f"/proc/{target.pid}/task")) > 1:
                    done = product.run("census", target.pid,
                                       status=[product.DONE, product.UNREADABLE])
                    self.assertNotIn("--max-pause", done.stderr)
                    if done.returncode:
                        break
                target.send("unharmed")
                target.expect("unharmed")

    def read_terminal(self, prepare):
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        prepare(theirs)
        os.write(ours, b"abc")
        target = self.start(build.haskell("Hazards", "-threaded"), os.ttyname(theirs))
        wait_until(lambda: is_in_syscall(target.pid, SYS_READ, TELLTALE_FD), "the call blocks")
        return target, ours

    def test_terminal_read_that_has_part_of_its_minimum(self):
        def want_ten(terminal):
            tty.setraw(terminal)
            modes = termios.tcgetattr(terminal)
            modes[tty.CC][termios.VMIN] = 10
            termios.tcsetattr(terminal, termios.TCSANOW, modes)

        target, terminal = self.read_terminal(want_ten)
        product.census(target.pid)
        os.write(terminal, b"defghij")
        target.expect("10")

    def test_terminal_read_of_a_line_is_stopped_unseen(self):
        def switches():
            calls, statuses = thread_files(target.pid, "syscall"), thread_files(target.pid, "status")
            return [status.splitlines()[-2:] for call, status in zip(calls, statuses)
                    if call.split()[:2] == [SYS_READ, TELLTALE_FD]]

        target, terminal = self.read_terminal(lambda _: None)
        before = switches()
        product.census(target.pid)
        self.assertNotEqual(switches(), before, "its registers were not read")
        os.write(terminal, b"\n")
        target.expect("4")

    def test_sleeper_with_a_long_list_of_groups(self):
        member = self.launcher("setpriv", "--groups", ",".join(map(str, range(60000, 63000))))
        target = self.start(*member, build.haskell("Sleeper", "-threaded"), "epoll_wait", "safe")
        os.mkfifo(target.folder / "fifo")
        with open(target.folder / "fifo", "r+b", buffering=0) as fifo:
            target.send()
            wait_until(lambda: is_in_syscall(target.pid, SYS_EPOLL_WAIT, TELLTALE_FD), "the call blocks")
            product.census(target.pid)
            fifo.write(b"!")
            target.expect("1")

    def test_proc_of_another_pid_namespace(self):
        """There the same number means one process to /proc and another to ptrace."""
        inside = self.launcher("unshare", "--pid", "--fork")
        self.assert_refused("pid namespace", "census", self.start_busy().pid, under=inside)


class Room(KernelCase):
    def census_with_disk(self, *arguments, under):
        target = self.start_busy(megabytes=64)
        if build.output_of("stat", "-f", "-c", "%T", build.CACHE) == "tmpfs":
            self.skipTest(f"{build.CACHE} is a tmpfs")
        with tempfile.TemporaryDirectory(dir=build.CACHE) as folder:
            census = product.census(target.pid, *arguments, under=under, env={**os.environ, "TMPDIR": folder})
            self.assertEqual(os.listdir(folder), [])
        self.assert_right(census)
        return census["target"]

    def test_disk_without_unnamed_files_or_fallocate(self):
        about = self.census_with_disk("--max-memory", "32M", under=[build.c("plain_disk")])
        self.assertTrue(about["spooled"])

    @for_each({"roomy": (4000, False), "tight": (600, True)})
    def test_limit_of_a_hidden_ancestor_in_cgroup_v1(self, case):
        """The cgroup's files are a mock, in a mount namespace of heapwright's own."""
        megabytes, spooled = case
        mock = f"""mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory &&
            cd /sys/fs/cgroup/memory && echo 4:memory:/ >groups && mount --bind groups /proc/$$/cgroup &&
            echo 9223372036854771712 >memory.limit_in_bytes && echo 520000000 >memory.usage_in_bytes &&
            echo hierarchical_memory_limit {megabytes}000000 >memory.stat && exec "$@" """
        under = [*self.launcher("unshare", "-m"), "sh", "-c", mock, "sh"]
        self.assertEqual(self.census_with_disk(under=under)["spooled"], spooled)
