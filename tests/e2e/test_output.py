"""Every command meets a closed pipe, a full disk and an interrupt."""

import fcntl
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

from tests.e2e.worldly import WorldlyCase
from tests.harness import product
from tests.harness.process import PATIENCE, states, wait_until

OLDER = b"an older file"


def limit_files(size):
    """To the writer this is a disk that fills, and it needs no privilege."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


class Output(WorldlyCase):
    def printers(self):
        """All that writes to standard output."""
        others = {"explore": ["explore", self.heap], "stackmap": ["stackmap", self.stack_map()],
                  "run": ["run", "-o", "-", *self.command()], "json": ["census", self.heap, "--json"],
                  "two statements": ["query", self.heap, "SELECT 1; SELECT 2"],
                  "help": ["--help"], "version": ["--version"], "manual": ["--generate", "man"]}
        piped = {f"{name} piped": [*arguments, "-o", "-"] for name, arguments in self.writers().items()}
        del piped["watch piped"]  # It reports on standard error then.
        return self.questions() | self.questions_with_values() | others | piped

    def stack_map(self):
        path = self.folder / "section"
        path.write_bytes(bytes([3]).ljust(16, b"\0"))
        return path

    def command(self):
        """The program, ending after a while."""
        waits = 'mkfifo "$1"; "$0" < "$1" > /dev/null & exec 3> "$1"; rm "$1"; sleep "$LINGER"'
        return ["--", "sh", "-c", waits, self.program, self.folder / "input"]

    def launch(self, arguments, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL, **options):
        process = self.enterContext(subprocess.Popen(product.command(*arguments), stdin=stdin, stdout=stdout,
                                                     stderr=subprocess.PIPE, text=True, **options))
        self.addCleanup(process.kill)
        return process

    def assert_ends(self, process, status, complaint=""):
        said = process.communicate(timeout=PATIENCE)[1]
        self.assertEqual((process.returncode, len(said.splitlines())), (status, int(bool(complaint))), said)
        self.assertIn(complaint, said)

    def assert_fails(self, arguments, status, complaint="", **options):
        """`run` gets more time if its program ended before it was seen."""
        for linger in ["0.3", "2", "20"]:
            process = self.launch(arguments, env={**os.environ, "LINGER": linger}, **options)
            if arguments[0] != "run" or process.wait(PATIENCE) != product.DONE:
                break
        self.assert_ends(process, status, complaint)

    def test_no_command_is_left_out(self):
        listed = re.findall(r"(?m)^  ([a-z]+) ", product.run("--help").stdout.partition("\nOptions")[0])
        self.assertGreater(len(listed), 15)
        self.assertLessEqual(set(listed), set(self.printers()))

    def test_closed_pipe(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for name, arguments in self.printers().items():
            with self.subTest(name):
                self.assert_fails(arguments, -signal.SIGPIPE, stdout=writing)
        # Python ignores the signal, as systemd does for its services.
        self.assert_ends(self.launch(["census", self.heap], writing, restore_signals=False),
                         product.UNREADABLE, "Broken pipe")
        self.assert_ends(self.launch(["census", self.heap], preexec_fn=lambda: os.close(1)),
                         product.UNREADABLE, "Bad file")

    def test_full_standard_output(self):
        full = self.enterContext(open("/dev/full", "wb"))
        for name, arguments in self.printers().items():
            with self.subTest(name):
                self.assert_fails(arguments, product.UNREADABLE, "No space left", stdout=full)

    def older_file(self):
        (folder := self.folder / "out").mkdir(exist_ok=True)
        (folder / "file").write_bytes(OLDER)
        return folder / "file"

    def assert_untouched(self, path):
        self.assertEqual({file: file.read_bytes() for file in path.parent.iterdir()}, {path: OLDER})

    def test_a_disk_that_fills_keeps_the_older_file(self):
        for name, (command, *arguments) in (self.writers() | {"run": ["run", *self.command()]}).items():
            with self.subTest(name):
                path = self.older_file()
                self.assert_fails([command, "-o", path, *arguments], product.UNREADABLE, "cannot write",
                                  preexec_fn=limit_files(16))
                self.assert_untouched(path)

    def test_a_target_that_cannot_be_read_keeps_the_older_file(self):
        other, path = self.start("cat"), self.older_file()
        for command, _, *arguments in self.writers().values():
            self.assert_ends(self.launch([command, other.pid, *arguments, "-o", path]), product.UNREADABLE,
                             "runtime")
        self.assert_ends(self.launch(["run", "-o", path, "--", "true"]), product.DONE, "no report")
        self.assert_untouched(path)

    def test_a_heap_profile_ends_at_a_whole_sample(self):
        path = self.older_file()
        product.run("watch", self.target.pid, "-n", 1, "-o", path)
        watch = self.launch(["watch", self.target.pid, "-i", 0, "-o", path],
                            preexec_fn=limit_files(path.stat().st_size * 5 // 2))
        self.assert_ends(watch, product.UNREADABLE, "cannot write")
        self.assertRegex(path.read_text(), r"(?s)^JOB.*END_SAMPLE.*END_SAMPLE [\d.]+\n\Z")

    def test_an_interrupt_while_a_target_is_read(self):
        """Each is caught reading a snapshot that never ends."""
        os.mkfifo(pipe := self.folder / "pipe")
        heap, self.heap, path = self.heap, pipe, self.older_file()
        writers = {name: [*arguments, "-o", path] for name, arguments in self.writers().items()}
        for name, arguments in (self.printers() | writers).items():
            if pipe not in arguments:
                continue
            with self.subTest(name):
                process = self.launch(arguments)
                with open(pipe, "wb") as feed:
                    feed.write(heap.read_bytes()[:2 * fcntl.fcntl(feed, fcntl.F_GETPIPE_SZ)])
                    feed.flush()
                    process.send_signal(signal.SIGINT)
                    self.assert_ends(process, -signal.SIGINT)
                self.assert_untouched(path)

    def test_an_interrupt_ends_a_watch_and_a_profile_with_a_whole_file(self):
        def is_listening(pid):
            caught = re.search(r"SigCgt:\s(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
            return int(caught, 16) >> signal.SIGINT - 1 & 1

        heap_profile, times = self.folder / "heap.hp", self.folder / "times.json"
        watch = self.launch(["watch", self.target.pid, "-o", heap_profile])
        wait_until(heap_profile.exists, "there is a sample")
        watch.send_signal(signal.SIGINT)
        self.assert_ends(watch, product.DONE)
        self.assertRegex(heap_profile.read_text(), r"END_SAMPLE \S+\n\Z")

        profile = self.launch(["profile", self.target.pid, "--wall", "-o", times])
        wait_until(lambda: is_listening(profile.pid), "it has begun")
        profile.send_signal(signal.SIGINT)
        self.assert_ends(profile, product.DONE)
        self.assertIn("samples", json.loads(times.read_text()))

    def test_an_interrupt_at_the_prompt_drops_a_statement_and_keeps_the_capture(self):
        keyboard, terminal = os.openpty()
        self.addCleanup(os.close, keyboard)
        process = self.launch(["query", self.heap], subprocess.PIPE, stdin=terminal)
        os.close(terminal)

        def said(ending):
            text = ""
            while not text.endswith(ending):
                text += os.read(process.stderr.fileno(), 1).decode() or self.fail(text)
            return text

        said("sql> ")
        os.write(keyboard, b"SELECT nonsense\n")
        said(" ... ")
        wait_until(lambda: states(process.pid) == {"S"}, "it waits for more")
        process.send_signal(signal.SIGINT)
        said("sql> ")
        os.write(keyboard, b"SELECT count(*) FROM objects a, objects b, objects c;\n")
        spent = cpu_ticks(process.pid)
        wait_until(lambda: cpu_ticks(process.pid) > spent + 5, "the statement runs")
        process.send_signal(signal.SIGINT)
        self.assertIn("interrupted", said("sql> "))
        os.write(keyboard, b"SELECT count(*) AS n FROM objects('Face');\n\x04")
        self.assertEqual((process.communicate(timeout=PATIENCE)[0].split(), process.returncode),
                         (["n", "600"], 0))
