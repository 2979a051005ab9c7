"""The library is a good guest: it can be cancelled, stays silent, and keeps no state."""

import re
import subprocess
import unittest

from tests.e2e.manual import COMMANDS
from tests.harness import build
from tests.harness.binding import LIBRARIES, environment
from tests.harness.case import QUICK, Case
from tests.harness.process import PATIENCE


@unittest.skipIf(QUICK, "a slow build's library needs its sanitizers' runtime")
class Library(Case):
    def test_every_long_call_can_be_cancelled_at_every_step(self):
        program = build.haskell("Manual", "-g")
        target = self.start_ready(program)
        client = target.folder / "cancel"
        build.output_of("cc", "-o", client, build.PROGRAMS / "cancel.c", f"-I{build.ROOT / 'include'}",
                        f"-L{LIBRARIES}", "-lheapwright")
        # A stack map is read in one short step.
        calls = ["open", "overview", *sorted(set(COMMANDS) - {"stackmap"})]
        done = subprocess.run([client, str(target.pid), program, *calls], cwd=target.folder,
                              env=environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              timeout=PATIENCE)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertEqual(re.findall(r"(?m)^(\w+)=[1-9]", done.stdout), calls)

    def test_has_no_means_to_print_or_exit(self):
        listing = build.output_of("nm", "--dynamic", "--undefined-only", LIBRARIES / "libheapwright.so")
        used = set(re.findall(r" U (?:__)?(\w+?)(?:_chk)?\b", listing))
        self.assertIn("fwrite", used)
        # Its forked children leave by _exit.
        unwanted = ("stdout stderr printf vprintf puts putchar perror error err errx warn warnx exit abort "
                    "setenv setlocale chdir umask atexit")
        self.assertEqual(used & set(unwanted.split()), set())

    def test_only_writable_variables_are_for_passing_signals_on(self):
        listing = build.output_of("objdump", "--syms", LIBRARIES / "libheapwright.a")
        variables = set(re.findall(r" O \.t?(?:bss|data)(?!\.rel\.ro)\S*\s+\w+ (?:\.hidden )?(\w+)", listing))
        constant = {"zeros", "once", "utf8", "utf8_locale"}  # the locale is loaded on first use
        self.assertEqual(variables - constant, {"displaced", "recipient"})
