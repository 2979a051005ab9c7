"""check_aarch64.py [BUILD_DIR]: compiles every source of a finished build again, for AArch64."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"
# The C library's headers are the target's. Those of the other libraries are the same everywhere.
COMPILER = ["clang", "--target=aarch64-linux-gnu", "-nostdlibinc",
            "-isystem", "/usr/aarch64-linux-gnu/include", "-idirafter", "/usr/include"]
HOST_ONLY = ("-m", "-O", "-g")


def compiles(entry: dict[str, str]) -> bool:
    words = [word for word in shlex.split(entry["command"])[1:] if not word.startswith(HOST_ONLY)]
    words[words.index("-o") + 1] = os.devnull
    return not subprocess.run([*COMPILER, *words, "-Werror"], cwd=entry["directory"]).returncode


def main() -> None:
    build = Path(sys.argv[1] if sys.argv[1:] else "build")
    entries = {entry["file"]: entry for entry in json.loads((build / "compile_commands.json").read_text())
               if Path(entry["file"]).resolve().is_relative_to(SOURCES)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(compiles, entries.values()))
    print(f"{passed} of {len(entries)} sources compile for AArch64")
    sys.exit(not entries or passed < len(entries))


if __name__ == "__main__":
    main()
