"""Runs the unit programs and tests/e2e/test_*.py, several at a time: python3 -m tests.run [WORD...]"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from tests.harness.build import ROOT
from tests.harness.process import PATIENCE

PACKAGE = "tests.e2e."


class Outcome(NamedTuple):
    name: str
    verdict: str
    detail: str = ""
    tests: int = 1
    seconds: float = 0


def names_in(suite: unittest.TestSuite) -> Iterator[str]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from names_in(test)
        else:
            yield test.id().removeprefix(PACKAGE)


def end_to_end_names() -> Iterator[str]:
    for path in sorted((ROOT / "tests/e2e").glob("test_*.py")):
        module = __import__(PACKAGE + path.stem, fromlist=["*"])
        yield from names_in(unittest.defaultTestLoader.loadTestsFromModule(module))


def run_end_to_end(name: str) -> Outcome:
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromName(PACKAGE + name).run(result)
    if not result.wasSuccessful():
        return Outcome(name, "failed", "\n".join(trace for _, trace in result.errors + result.failures))
    return Outcome(name, "skipped", result.skipped[0][1]) if result.skipped else Outcome(name, "passed")


def run_unit(program: Path) -> Outcome:
    done = subprocess.run([program], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace", timeout=PATIENCE)
    name = f"unit.{program.name}"
    passed = len(re.findall(r"^\[ +OK \]", done.stdout, re.MULTILINE))
    if done.returncode or not passed:
        return Outcome(name, "failed", f"{done.stdout}exit status {done.returncode}")
    return Outcome(name, "passed", tests=passed)


def run_timed(job: str | Path) -> Outcome:
    start = time.monotonic()
    outcome = run_unit(job) if isinstance(job, Path) else run_end_to_end(job)
    return outcome._replace(seconds=time.monotonic() - start)


def report(outcomes: list[Outcome]) -> bool:
    totals: Counter[str] = Counter()
    for outcome in outcomes:
        totals[outcome.verdict] += outcome.tests
        if outcome.verdict == "failed":
            print(f"\n---- {outcome.name}\n{outcome.detail}")
    for reason, count in Counter(each.detail for each in outcomes if each.verdict == "skipped").items():
        print(f"skipped {count}: {reason}")
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    return not totals["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only tests whose name contains one of these")
    parser.add_argument("--unit", type=Path, default=ROOT / "build/unit", help="the unit programs' folder")
    parser.add_argument("--jobs", type=int, default=min(4, len(os.sched_getaffinity(0))))
    options = parser.parse_args()

    # Going by the sources makes a unit program that was not built an error.
    jobs: dict[str, str | Path] = {f"unit.{source.stem}": options.unit / source.stem
                                   for source in sorted((ROOT / "tests/unit").glob("test_*.c"))}
    jobs.update((name, name) for name in end_to_end_names())
    chosen = [job for name, job in jobs.items() if any(word in name for word in options.words or [""])]
    if not chosen:
        parser.error("no test has such a name")

    # A shell's background job ignores Ctrl-C, and would pass that on to the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    outcomes = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for future in as_completed([pool.submit(run_timed, job) for job in chosen]):
            outcome = future.result()
            print(f"{outcome.verdict:7} {outcome.seconds:5.1f} s  {outcome.name}", flush=True)
            outcomes.append(outcome)
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
