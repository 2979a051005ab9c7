"""Compiles LLVM IR into stack maps, and into the program that Collector.c collects."""

import random
import shutil
import unittest
from collections.abc import Sequence
from pathlib import Path

from tests.harness.build import CACHE, PROGRAMS, _cached, _digest, output_of

VERSIONS = ["14", "22"]
OLDEST, NEWEST = VERSIONS[0], VERSIONS[-1]

# Without the threshold, a pointer into an object is computed again instead of being recorded.
REWRITE = ["-passes=always-inline,rewrite-statepoints-for-gc", "-spp-rematerialization-threshold=0"]
POINTER = "i64 addrspace(1)*"


def tool(name: str, version: str = OLDEST) -> str:
    if not (path := shutil.which(f"{name}-{version}")):
        raise unittest.SkipTest(f"{name}-{version} is not installed")
    return path


def source(name: str) -> str:
    return (PROGRAMS / f"{name}.ll").read_text()


def compiled(ir: str, version: str, *flags: str, triple: str = "x86_64-linux-gnu") -> Path:
    """An object file, with the calls in `gc` functions turned into statepoints."""
    folder = CACHE / f"llvm-{_digest([], [ir, version, triple, *REWRITE, *flags])}"

    def make(output: Path) -> None:
        text, rewritten = folder / "maps.ll", folder / "maps.bc"
        text.write_text(ir)
        output_of(tool("opt", version), *REWRITE, text, "-o", rewritten)
        output_of(tool("llc", version), f"-mtriple={triple}", "-relocation-model=pic", "-filetype=obj",
                  *flags, rewritten, "-o", output)

    return _cached(folder, folder / "maps.o", make)


def collected_program(mutator: Path, flags: Sequence[str] = ()) -> Path:
    """Links Collector.c with a compiled Mutator.ll."""
    collector = PROGRAMS / "Collector.c"
    folder = CACHE / f"Collector-{_digest([mutator, collector], flags)}"

    def make(output: Path) -> None:
        visible = folder / "mutator.o"
        output_of("objcopy", "--globalize-symbol=__LLVM_StackMaps", mutator, visible)
        output_of("cc", "-O", "-pthread", "-Wl,-z,notext", *flags, collector, visible, "-o", output)

    return _cached(folder, folder / "Collector", make)


def collected_library(mutator: Path) -> Path:
    """The same program as a shared library, main and all, and an executable with nothing of its own."""
    library = collected_program(mutator, ["-shared", "-fPIC"])
    link = [f"-L{library.parent}", f"-l:{library.name}", "-Wl,-rpath,$ORIGIN"]
    return _cached(library.parent, library.with_name("Launcher"),
                   lambda output: output_of("cc", *link, "-o", output))


def _function(name: str, roots: int, calls: Sequence[str]) -> str:
    """Keeps its arguments alive across the calls."""
    arguments = "".join(f", {POINTER} %root{n}" for n in range(roots))
    stores = "".join(f"  store volatile i64 0, {POINTER} %root{n}\n" for n in range(roots))
    body = "".join(f"  {call}\n" for call in calls)
    return (f'define void @{name}(i64 %word{arguments}) gc "statepoint-example" {{\n'
            f"{body}{stores}  ret void\n}}\n")


def uniform(functions: int, calls: int, roots: int) -> str:
    return "declare void @park()\n" + "".join(_function(f"f{n}", roots, ["call void @park()"] * calls)
                                              for n in range(functions))


def varied(functions: int, seed: int) -> str:
    """Functions with random numbers of calls, roots and deopt values."""
    dice = random.Random(seed)

    def call() -> str:
        values = [dice.choice(["%word", dice.randint(-99, 99), dice.randint(-2**63, 2**63 - 1)])
                  for _ in range(dice.randrange(4))]
        return f'call void @park() [ "deopt"({", ".join(f"i64 {value}" for value in values)}) ]'

    return "declare void @park()\n" + "".join(
        _function(f"f{seed}_{n}", dice.randrange(12), [call() for _ in range(dice.randint(1, 5))])
        for n in range(functions))
