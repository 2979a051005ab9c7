"""Commands that keep the distribution's own Haskell programs busy for minutes, with a modest heap."""

from pathlib import Path

from tests.harness.build import CACHE, ghc

Command = list[str | Path]


def _input_file(name: str, text: str) -> Path:
    path = CACHE / name
    if not path.exists() or path.read_text() != text:
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def pandoc(documents: int = 3000) -> Command:
    section = "# Part {0}\n\nSome *stressed* words, `code` and a [link](#part-{0}).\n\n- one\n- two\n\n"
    document = _input_file("document.md", "".join(section.format(n) for n in range(200)))
    return ["pandoc", "--file-scope", "-o", "out.html", *[document] * documents]


def shellcheck() -> Command:
    function = 'step{0}() {{\n  for file in "$@"; do\n    [ -e "$file" ] && echo "{0} $file"\n  done\n}}\n'
    script = _input_file("script.sh", "#!/bin/sh\n" + "".join(function.format(n) for n in range(100)))
    return ["shellcheck", *[script] * 3000]


def compiler() -> Command:
    record = "data T{0} = A{0} Int String | B{0} [T{0}] deriving (Eq, Ord, Read, Show)\n"
    module = _input_file("Types.hs", "module Types where\n" + "".join(record.format(n) for n in range(400)))
    return [ghc(), "-O2", "-c", "-outputdir", ".", module]
