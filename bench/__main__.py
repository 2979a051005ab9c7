"""Runs the benchmarks: python3 -m bench [NAME...], where a name is a file here, or else a word of run.py."""

import subprocess
import sys
from pathlib import Path

CORE = "run"


def main(words: list[str]) -> int:
    others = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {CORE})
    names = [CORE, *others]
    commands = [[name] for name in words or names] if set(words) <= set(names) else [[CORE, *words]]
    failed = False
    for name, *arguments in commands:
        print(f"== {name}", flush=True)
        failed |= bool(subprocess.run([sys.executable, "-B", "-m", f"bench.{name}", *arguments]).returncode)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
