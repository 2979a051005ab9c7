"""Finds the commands that the manual shows, and runs them in a shell as a reader would."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from tests.harness import build, product
from tests.harness.process import PATIENCE

PAGES = {path.stem: path for path in [build.ROOT / "README.md", *sorted(build.ROOT.glob("docs/*.md"))]}
COMMANDS = sorted({path.stem for path in build.ROOT.glob("src/cli/commands/*.c")} - {"overview"})

# What needs another machine, an engine or a privilege. Each runs the rest of its line here instead.
FROM_HEAPWRIGHT_ON = 'while [[ $1 != heapwright ]]; do shift || exit; done; exec "$@"'
STAND_INS = {
    "sudo": 'exec "$@"',
    "ssh": FROM_HEAPWRIGHT_ON,
    "kubectl": FROM_HEAPWRIGHT_ON,
    "docker": f"[[ $1 != inspect ]] || exec echo 4242; {FROM_HEAPWRIGHT_ON}",
    "coredumpctl": "cat core",
    "cabal": 'sleep 2 | ./"$2"',  # `profile` fails if the program ends before it is seen
    "man": "groff -man -Tutf8 -ww",
}

# Puts what is real here in place of a page's pids, names and addresses, and cuts short what runs until
# Ctrl-C. A pid or a socket that nothing stands for is refused, since it could be anyone's.
HEAPWRIGHT = r"""
words=() previous=
for word; do
    case $word in
    %(cases)s
    unix:* | tcp:* | [0-9] | [0-9]*[0-9])
        [[ $previous == -?* && $word != *:* ]] || { echo "nothing stands for $word" >&2; exit 2; } ;;
    esac
    words+=("$word") previous=$word
done
case $1 in
watch) exec %(binary)s "${words[@]}" --samples 1 ;;
profile) [[ " $* " == *" -- "* ]] || words+=(--duration 0.1s) ;;
check) %(binary)s "${words[@]}"; exit $(($? > 1)) ;;
explore)
    exec 3< <(exec %(binary)s "${words[@]}")
    grep -m1 http://127.0.0.1 <&3 && kill $!
    exit ;;
esac
exec %(binary)s "${words[@]}"
"""

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
CALL = re.compile(r"(?:^|[\s(])heapwright [^\s|]")


def spans(text: str) -> list[str]:
    """The code within prose and tables."""
    found = re.findall(r"`([^`]+)`", BLOCK.sub("", text))
    return [" ".join(span.split()).replace(r"\|", "|") for span in found]


def _lines(text: str) -> Iterator[str]:
    for language, block in BLOCK.findall(text):
        if language in ("", "sh", "console"):
            # Where a block has prompts, its other lines are output.
            yield from re.findall(r"(?m)^\$ (.*)", block) or block.replace("\\\n", "").splitlines()
    yield from re.findall(r"(?m)^    ([a-z].*)", BLOCK.sub("", text))
    # Prose may name a command without its operands.
    yield from (span for span in spans(text) if span.removeprefix("heapwright ") not in COMMANDS)


def commands(text: str) -> list[str]:
    """A synopsis is run with its optional parts."""
    return [re.sub(r" \[([-A-Z][^]|]*)[^]]*\]", r" \1", line) for line in _lines(text) if CALL.search(line)]


def help_of(command: str) -> str:
    return product.run(*command.split(), "--help").stdout


def examples(command: str) -> list[str]:
    return [line.strip() for line in help_of(command).partition("\nExamples\n")[2].splitlines()]


def run(line: str, folder: Path, real: Mapping[str, object]) -> "subprocess.CompletedProcess[str]":
    """`real` says what to put for each word of heapwright's that matches a shell pattern."""
    cases = "\n".join(f"{pattern}) word={shlex.quote(str(value))} ;;" for pattern, value in real.items())
    scripts = {**STAND_INS,
               "heapwright": HEAPWRIGHT % {"cases": cases, "binary": shlex.quote(str(product.BINARY))}}
    (folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    # The last wait is for the status of a <(...).
    script = f'HOME=$PWD PATH=$PWD/bin:$PATH\n{line}\n[[ -z $! ]] || wait $!'
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace", timeout=PATIENCE)
