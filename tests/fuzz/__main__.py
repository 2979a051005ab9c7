"""Runs the fuzz targets: python3 -m tests.fuzz BUILD [--seconds N] [TARGET...]"""

import argparse
import os
import re
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz import seeds

# Inputs to try without a search: a few seconds' worth each.
FIXED_RUNS = 100
QUICK_TARGETS = {"stack_map": 2000, "explorer": 500}


def search(work: Path, seed_folder: Path, seconds: int) -> list[str]:
    corpus = work / "corpus"
    corpus.mkdir(exist_ok=True)
    starts = [] if work.name not in seeds.READ_WHOLE else [str(seed_folder)]
    return [f"-max_total_time={seconds}", "-max_len=32768", "-len_control=0", "-timeout=30",
            "-rss_limit_mb=3072", "-entropic_scale_per_exec_time=1", "-print_final_stats=1",
            f"-artifact_prefix={work}/", str(corpus), *starts]


def run(build: Path, target: str, seconds: int | None) -> bool:
    work, folder = build / "fuzzing" / target, build / "seeds"
    work.mkdir(parents=True, exist_ok=True)
    arguments = (search(work, folder / target, seconds) if seconds
                 else [str(QUICK_TARGETS.get(target, FIXED_RUNS)), str(work / "input")])
    settings = {"FUZZ_TARGET": target, "FUZZ_SEEDS": str(folder)}
    with open(work / "log", "w+", errors="replace") as log:
        status = subprocess.run([build / "fuzzer", *arguments], env=os.environ | settings, stdout=log,
                                stderr=log).returncode
        log.seek(0)
        text = log.read()
    if status:
        saved = re.findall(r"written to (\S+)", text) or [work / "input"]
        report = [line for line in text.splitlines() if not re.match(r"#\d+\t|INFO|\tNEW_FUNC", line)]
        again = " ".join(f"{name}={value}" for name, value in settings.items())
        print(f"failed  {target}, with status {status}", *report[:60],
              f"To repeat it: {again} {build}/fuzzer {saved[0]}", sep="\n", flush=True)
    else:
        ends = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", text)
        figures = f"{ends[0][0]} runs, {ends[0][1]} edges covered" if ends else f"{arguments[0]} runs"
        print(f"passed  {target}: {figures}", flush=True)
    return not status


def has_seeds(build: Path, target: str) -> bool:
    try:
        seeds.make(build / "seeds", target)
    except unittest.SkipTest as reason:
        print(f"skipped {target}: {reason}")
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds the fuzzer")
    parser.add_argument("targets", nargs="*", help="run only these")
    parser.add_argument("--seconds", type=int, help="for each target's search; without it, try fixed inputs")
    options = parser.parse_intermixed_args()
    build = options.build.resolve()
    chosen = options.targets or list(seeds.MAKERS)
    if not set(chosen) <= set(seeds.MAKERS):
        parser.error(f"no target has such a name; there are {', '.join(seeds.MAKERS)}")
    ready = [name for name in chosen if has_seeds(build, name)]
    with ThreadPoolExecutor(min(4, len(os.sched_getaffinity(0)))) as pool:
        return not all(list(pool.map(lambda name: run(build, name, options.seconds), ready)))


if __name__ == "__main__":
    sys.exit(main())
