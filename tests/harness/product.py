"""Runs heapwright: $HEAPWRIGHT, or else build/heapwright."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.harness.build import ROOT
from tests.harness.process import PATIENCE

BINARY = Path(os.environ.get("HEAPWRIGHT", ROOT / "build/heapwright")).resolve()
DONE, USAGE, UNREADABLE, INCOMPLETE = 0, 2, 3, 4

Json = dict[str, Any]

# By default UBSan reports and carries on, and ASan exits with a status that heapwright uses too.
os.environ.setdefault("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1:exitcode=99")
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")


def command(*arguments: object) -> list[str]:
    return [str(BINARY), *map(str, arguments)]


def run(*arguments: object, status: Sequence[int] = (DONE,), under: Sequence[str | Path] = (),
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Fails unless the exit status is one of `status`. `under` is a launcher; options go to subprocess."""
    done = subprocess.run([*under, *command(*arguments)], stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=PATIENCE, **options)
    if done.returncode not in status:
        raise AssertionError(f"{' '.join(command(*arguments))}: status {done.returncode}, not in {status}\n"
                             f"{done.stderr}{done.stdout[:1000]}")
    return done


def ask(*arguments: object, **options: Any) -> Json:
    answer: Json = json.loads(run(*arguments, "--json", **options).stdout)
    return answer


def census(target: object, *arguments: object, **options: Any) -> Json:
    return ask("census", target, "--limit", 0, *arguments, **options)


def column(answer: Json, key: str) -> dict[str, int]:
    """One figure of a census by row name. Rows of one name from different packages are added."""
    figures: dict[str, int] = {}
    for row in answer["rows"]:
        figures[row["name"]] = figures.get(row["name"], 0) + row[key]
    return figures
