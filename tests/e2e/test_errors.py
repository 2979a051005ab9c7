"""A target that cannot be read gets one line that names the cause."""

import os
import shutil
import tempfile
import unittest
from unittest import mock

from tests.harness import build, product
from tests.harness.case import Case, for_each
from tests.harness.process import LIBC, states, wait_until

ABOVE_ANY_PID = 2**22 + 1
NOBODY = 65534
PTRACE_SEIZE = 0x4206

# LeakSanitizer needs ptrace itself.
NO_LEAK_CHECK = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}
needs_root = unittest.skipUnless(os.geteuid() == 0, "changing user or capabilities takes root")


class Refusals(Case):
    def start_haskell(self):
        return self.start_ready(build.haskell("Holders"))

    def test_no_such_process(self):
        self.assert_refused(f"no such process|no process.*{ABOVE_ANY_PID}", "census", ABOVE_ANY_PID)

    def test_process_that_has_exited(self):
        target = self.start("true")
        wait_until(lambda: states(target.pid) == {"Z"}, "it exits")
        self.assert_refused("exited|ended", "census", target.pid)

    def test_not_a_supported_runtime(self):
        target = self.start("cat")
        self.assert_refused("supported", "census", target.pid)
        target.send("unharmed")
        target.expect("unharmed")

    def test_unknown_release_is_refused_by_name(self):
        original = build.haskell("Holders")
        version = build.ghc_version().encode() + b"\0"
        with tempfile.TemporaryDirectory(dir=build.CACHE) as folder:
            forged = shutil.copy(original, folder)
            with open(forged, "wb") as file:
                file.write(original.read_bytes().replace(version, b"7" + version[1:]))
            target = self.start_ready(forged)
            self.assert_refused("7" + build.ghc_version()[1:], "census", target.pid)

    def test_already_traced(self):
        target = self.start_haskell()
        self.assertEqual(LIBC.ptrace(PTRACE_SEIZE, target.pid, None, None), 0)
        self.assert_refused(f"traced.*{os.getpid()}", "census", target.pid)

    @needs_root
    def test_another_user(self):
        target = self.start_haskell()
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            with mock.patch.object(product, "BINARY", shutil.copy(product.BINARY, folder)):
                self.assert_refused("user.*sudo", "census", target.pid, user=NOBODY, group=NOBODY, cwd=folder,
                                    env=NO_LEAK_CHECK)

    @needs_root
    def test_missing_capability(self):
        self.assert_refused("CAP_SYS_PTRACE", "census", self.start_haskell().pid, env=NO_LEAK_CHECK,
                            under=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])

    def test_seccomp(self):
        self.assert_refused("seccomp", "census", self.start_haskell().pid, env=NO_LEAK_CHECK,
                            under=[build.c("deny_ptrace")])


class Usage(Case):
    @for_each({
        "no_target": ["census"],
        "nothing_to_explain": ["why", ABOVE_ANY_PID],
        "unknown_option": ["census", ABOVE_ANY_PID, "--frobnicate"],
        "unknown_grouping": ["census", ABOVE_ANY_PID, "--by", "colour"],
        "bad_number": ["census", ABOVE_ANY_PID, "--limit", "many"],
        "bad_time": ["census", ABOVE_ANY_PID, "--max-pause", "soon"],
        "bad_size": ["census", ABOVE_ANY_PID, "--max-memory", "-1"],
    })
    def test_mistake(self, arguments):
        done = product.run(*arguments, status=[product.USAGE])
        self.assertEqual(done.stdout, "")
        self.assertNotEqual(done.stderr, "")

    def test_help_lists_the_commands(self):
        text = product.run("--help").stdout
        for command in "census", "retained", "why":
            self.assertIn(command, text)
