"""A lack of memory, a full disk and Ctrl-C end in a right answer or one line, and leave nothing behind."""

import gzip
import json
import os
import re
import resource
import signal
import subprocess
import unittest
from pathlib import Path

from tests.e2e.saved import SavedCase, kernel_core
from tests.harness import build, product
from tests.harness.case import for_each
from tests.harness.process import PATIENCE, states, wait_until

# At how many of the places where a command asks for memory it is refused in turn.
POINTS = int(os.environ.get("HEAPWRIGHT_SOAK", 4))
SHORTAGE = r"(?i)\Aheapwright: .*(memory|alloc|resource temporarily).*\n\Z"
# libarchive has no way to report that one of its short strings could not be allocated.
LIBARCHIVE_GIVES_UP = r"\AFatal Internal Error in libarchive: .* memory\n\Z"
REFUSALS = {product.UNREADABLE: SHORTAGE, 1: LIBARCHIVE_GIVES_UP}

QUESTIONS = {
    "overview": ["TARGET"],
    "census": ["census", "TARGET", "--by", "module,source"],
    "spooled": ["census", "TARGET", "--max-memory", "1M"],
    "retained": ["retained", "TARGET"],
    "why": ["why", "TARGET", "Held"],
    "show": ["show", "TARGET", "Handle__"],
    "threads": ["threads", "TARGET", "--locals"],
    "memory": ["memory", "TARGET"],
    "leaks": ["leaks", "TARGET"],
    "check": ["check", "TARGET", "--max-count", "Held=1000"],
    "diff": ["diff", "TARGET", "TARGET"],
    "query": ["query", "TARGET", "select count(*) from objects"],
}


def steady(value):
    """Without what differs from one run to the next."""
    if isinstance(value, dict):
        return {key: steady(each) for key, each in value.items()
                if key not in ("pause_ms", "time", "seconds", "spooled")}
    return [steady(each) for each in value] if isinstance(value, list) else value


def spread(points):
    return sorted({points[len(points) * (2 * turn + 1) // (2 * POINTS)] for turn in range(POINTS)})


def answer_in(done):
    return steady(json.loads(done.stdout))


class FailureCase(SavedCase):
    def assert_untouched(self, older):
        self.assertEqual((os.listdir(older.parent), older.read_bytes()[:99]), ([older.name], b"older"))

    def assert_released(self, target):
        self.assertFalse(target.is_traced() or "t" in states(target.pid))


class Memory(FailureCase):
    def setUp(self):
        if re.search(rb"__[at]san_init", product.BINARY.read_bytes()):
            raise unittest.SkipTest("a sanitizer has an allocator of its own")
        super().setUp()
        self.target = self.start_idle(build.haskell("Lifecycle", "-g"))
        self.target.stop()

    def fail_in_turn(self, words, result=answer_in, after_failure=lambda: None):
        """Each run must give the `result` of an undisturbed one, or else say what it lacked."""
        log = self.target.folder / "log"
        library = build.c("shortage", "-shared", "-fPIC", suffix=".so")

        def run(setting, status=range(-64, 256)):
            return product.run(*words, status=status, env={
                **os.environ, "LD_PRELOAD": str(library), "SHORTAGE": setting, "SHORTAGE_LOG": str(log)})

        expected = result(run("0", [product.DONE]))
        requests = map(str.split, reversed(log.read_text().splitlines()))
        places = {place: int(number) for number, place in requests}
        points, refusals, wrong = spread(sorted(places.values())), 0, []
        for setting in (f"{point}{lasting}" for point in points for lasting in ("", "+")):
            done = run(setting)
            self.assert_released(self.target)
            if done.returncode in REFUSALS and re.match(REFUSALS[done.returncode], done.stderr):
                refusals += 1
                after_failure()
            elif done.returncode or result(done) != expected:
                wrong.append(f"SHORTAGE={setting}: status {done.returncode}, {done.stderr[:200]!r}")
        self.assertFalse(len(wrong), "\n".join(wrong))
        self.assertGreater(refusals, 0)

    @for_each(QUESTIONS)
    def test_during(self, words):
        self.fail_in_turn([self.target.pid if word == "TARGET" else word for word in words] + ["--json"])

    def test_during_text(self):
        self.fail_in_turn([self.target.pid], lambda done: re.sub(r" *\(paused.*", "", done.stdout))

    def test_reading_a_core(self):
        core = kernel_core(self.start_idle(build.haskell("Lifecycle", "-g")))
        self.fail_in_turn(["threads", core, "--json"])

    def test_with_several_workers(self):
        self.target = self.start_idle(build.haskell("Holders"))
        self.fail_in_turn(["retained", self.target.pid, "--jobs", 3, "--json"])

    def test_reading_a_compressed_snapshot(self):
        self.fail_in_turn(["census", self.save(self.start_miniature().pid, "saved.zst"), "--json"])

    @for_each({"snapshot": ("snapshot", "saved"), "compressed": ("snapshot", "saved.zst"),
               "redacted": ("snapshot", "saved", "--redact"), "pprof": ("export", "heap.pprof"),
               "dot": ("export", "heap.dot", "Handle__"), "html": ("export", "heap.html"),
               "chrome": ("export", "heap.heapsnapshot")})
    def test_writing(self, case):
        command, name, *more = case
        older = self.write(name, b"older")

        def contents(_):
            if command == "snapshot":
                found = steady(product.ask("threads", older))
            else:
                found = gzip.decompress(older.read_bytes()) if name.endswith("pprof") else older.read_bytes()
                found = re.sub(rb'"(pause_ms|time)":[\d.]+', b"", found)
            older.write_bytes(b"older")
            return found

        # An export tells the time of the capture, which a file keeps still.
        source = self.target.pid if command == "snapshot" else \
            self.save(self.target.pid, self.target.folder / "source")
        self.fail_in_turn([command, source, *more, "-o", older], contents,
                          lambda: self.assert_untouched(older))

    def test_profiling(self):
        self.target.resume()
        self.fail_in_turn(["profile", self.target.pid, "--duration", "30ms", "--wall", "--json"],
                          lambda done: json.loads(done.stdout).keys())

    def test_watching(self):
        self.fail_in_turn(["watch", self.target.pid, "--samples", 1, "--json"],
                          lambda done: json.loads(done.stdout).keys())

    def test_limit_on_address_space(self):
        expected, statuses = steady(product.ask(self.target.pid)), set()
        for megabytes in [*range(96, 400, max(1, 200 // POINTS)), 8000]:
            limit = (megabytes << 20,) * 2
            done = product.run(self.target.pid, "--json", status=[product.DONE, product.UNREADABLE],
                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit))
            statuses.add(done.returncode)
            self.assert_released(self.target)
            if done.returncode:
                self.assertRegex(done.stderr, SHORTAGE)
            else:
                self.assertEqual(answer_in(done), expected)
        self.assertEqual(len(statuses), 2)


def writers(target):
    """Commands that write the file that is added to them."""
    return {"snapshot": ["snapshot", target.pid], "export": ["export", target.pid, "--format", "html"],
            "profile": ["profile", target.pid, "--duration", "20ms", "--wall", "--format", "html"],
            "run": ["run", "--json"]}


def ending(name):
    """The wrapper gives the program time to be seen."""
    script = 'sleep 0.5 | "$0" 2>/dev/null >&2; true'
    return ["--", "sh", "-c", script, build.haskell("Holders")] if name == "run" else []


class Disk(FailureCase):
    @for_each({name: name for name in ["snapshot", "export", "profile", "run"]})
    def test_full_during(self, name):
        """A file system of one page, which the older file takes, in a mount namespace of its own."""
        if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
            self.skipTest("no mount namespace can be made")
        target = self.start_idle(build.haskell("Holders"))
        script = """mount -t tmpfs -o size=4k none "$0" && cd "$0" && echo older >out || exit 9
            "$@" >/dev/null; status=$?; ls -A; head -c 99 out; exit $status"""
        done = product.run(*writers(target)[name], "-o", "out", *ending(name), status=[product.UNREADABLE],
                           under=["unshare", "-m", "sh", "-c", script, self.folder])
        self.assertEqual(done.stdout, "out\nolder\n")
        self.assertRegex(done.stderr, r"\A.*No space left.*\n\Z")

    def test_spool_that_cannot_grow(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

        target = self.start_busy(megabytes=16)
        packed = self.save(target.pid, target.folder / "saved.zst")
        for source in target.pid, packed:
            self.assert_refused("TMPDIR", "census", source, "--max-memory", "1M", preexec_fn=limit_files,
                                env={**os.environ, "TMPDIR": str(self.folder)})
        self.assertEqual(os.listdir(self.folder), [])
        self.assert_runs_on(target)

    def test_log_behind_a_standard_stream_is_added_to(self):
        log = self.write("log", b"older\n")
        with open(log, "ab") as stream:
            subprocess.run(product.command("run", "-o", "/dev/stderr", *ending("run")), stderr=stream,
                           check=True, timeout=PATIENCE)
        self.assertRegex(log.read_text(), r"\Aolder\nHolders")


class Interrupts(FailureCase):
    def launch(self, *words, **options):
        inspector = subprocess.Popen(product.command(*words), stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                     start_new_session=True, cwd=self.folder, **options,
                                     env={**os.environ, "TMPDIR": str(self.folder)})
        self.addCleanup(inspector.__exit__, None, None, None)
        self.addCleanup(inspector.kill)
        return inspector

    def has_written(self, inspector):
        """Whether it has put something into a file in our folder, with a name or without."""
        try:
            return any(os.readlink(fd).startswith(str(self.folder)) and fd.stat().st_size
                       for fd in Path(f"/proc/{inspector.pid}/fd").iterdir())
        except OSError:
            return False

    def interrupt(self, inspector, number=signal.SIGINT):
        """As a terminal would."""
        os.killpg(inspector.pid, number)
        inspector.communicate(timeout=PATIENCE)
        return inspector.returncode

    @for_each({"snapshot": [], "spooling": ["--max-memory", "1M"]})
    def test_during(self, options):
        target = self.start_busy(megabytes=32)
        for _ in range(20):
            older = self.write("out.zst", b"older")
            inspector = self.launch("snapshot", target.pid, "-o", older, *options)
            wait_until(lambda: self.has_written(inspector) or states(inspector.pid) == {"Z"}, "it writes", 0)
            status = self.interrupt(inspector)
            self.assert_runs_on(target)
            if older.read_bytes() == b"older":
                self.assertEqual(status, -signal.SIGINT)
                return self.assert_untouched(older)
            self.assert_right(product.census(older))
        self.fail("it always finished first")

    def test_during_unpacking(self):
        whole = self.save(self.start_idle(build.haskell("Holders")).pid)
        data = whole.read_bytes()
        whole.unlink()
        inspector = self.launch("census", "-", stdin=subprocess.PIPE)
        inspector.stdin.write(data[:-5000])
        wait_until(lambda: self.has_written(inspector), "it writes")
        self.assertEqual((self.interrupt(inspector), os.listdir(self.folder)), (-signal.SIGINT, []))

    @for_each({f"{name}_{number.name}": (name, number) for name in ["run", "profile"]
               for number in [signal.SIGINT, signal.SIGKILL]})
    def test_with_a_command(self, case):
        """Ctrl-C ends the program, and what was seen of it is reported."""
        name, number = case
        older = self.write("out.json", b"older")
        inspector = self.launch(name, "--json", "-o", older, "--", build.haskell("Holders"),
                                stdin=subprocess.PIPE)
        self.assertEqual(inspector.stdout.readline(), b"ready\n")
        # It maps the executable of a program that it has found.
        wait_until(lambda: "Holders" in Path(f"/proc/{inspector.pid}/maps").read_text(), "it is seen")
        self.assertEqual(older.read_bytes(), b"older")
        os.killpg(inspector.pid, number)
        self.assertEqual(inspector.wait(PATIENCE), -number)
        if number == signal.SIGKILL or older.read_bytes() == b"older":
            self.assert_untouched(older)
        else:
            self.assertEqual(json.loads(older.read_text())["target"]["program"], "Holders")
            self.assertEqual(os.listdir(self.folder), [older.name])
