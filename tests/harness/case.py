"""The base class of end-to-end tests."""

import os
import re
import unittest
from collections.abc import Callable, Mapping
from functools import partialmethod
from pathlib import Path
from typing import Any

from tests.harness import build, product
from tests.harness.process import Target

# For slow builds of heapwright: the system's GHC only, and a tenth of the repeats.
QUICK = bool(os.environ.get("HEAPWRIGHT_QUICK"))
TOOLCHAINS = {name: name for name in [build.SYSTEM_GHC, *([] if QUICK else build.OTHER_GHCS)]}

Test = Callable[..., None]


def repeats(count: int) -> range:
    return range(max(count // 10, min(count, 5)) if QUICK else count)


def for_each(cases: Mapping[str, object]) -> Callable[[Test], Test]:
    """Makes one test of each case, named by its key, and passes it the value."""
    def mark(test: Test) -> Test:
        setattr(test, "cases", cases)
        return test
    return mark


class Case(unittest.TestCase):
    maxDiff = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, test in list(vars(cls).items()):
            if hasattr(test, "cases"):
                delattr(cls, name)
                for label, value in test.cases.items():
                    setattr(cls, name + "_" + re.sub(r"\W+", "_", label), partialmethod(test, value))

    def start(self, *command: str | Path) -> Target:
        """Starts a process that lasts until the end of the test."""
        target = Target(*command)
        self.addCleanup(target.close)
        return target

    def start_ready(self, *command: str | Path) -> Target:
        """Starts a program of ours and waits until it has built its heap."""
        target = self.start(*command)
        target.expect("ready")
        return target

    def assert_refused(self, reason: str, *arguments: object, status: int = product.UNREADABLE,
                       **options: Any) -> None:
        """heapwright prints no result, and one line that matches `reason`."""
        done = product.run(*arguments, status=[status], **options)
        self.assertEqual(done.stdout, "")
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertRegex(done.stderr, re.compile(reason, re.IGNORECASE))

    def assert_fits_a_screen(self, text: str) -> None:
        lines = text.splitlines()
        self.assertLessEqual(len(lines), 40, text)
        self.assertLessEqual(max(map(len, lines)), 100, text)
