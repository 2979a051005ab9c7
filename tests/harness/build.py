"""Compiles programs to inspect, and caches them under build/ by the hash of their inputs."""

import fcntl
import functools
import hashlib
import shutil
import subprocess
import unittest
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
CACHE = ROOT / "build/programs"

SYSTEM_GHC = "system"
OTHER_GHCS = ["8.10.7", "9.2.8", "9.6.7", "9.8.4", "9.10.2", "9.12.1"]

# An idle collection would change the heap between two looks at it.
GHC_FLAGS = ["-O", "-rtsopts", "-with-rtsopts=-I0"]
LINK_ONLY_FLAGS = {"-threaded", "-debug", "-optl-s", "-optl-Wl,--build-id=none"}
NO_INSTALLER = 77


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode == NO_INSTALLER:
        raise unittest.SkipTest(f"GHC {command[-1]} is not installed, and micromamba is absent")
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


@contextmanager
def _locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def ghc(toolchain: str = SYSTEM_GHC) -> str:
    """The path of a compiler, which is installed on first use."""
    if toolchain == SYSTEM_GHC:
        return "ghc"
    with _locked(f"ghc-{toolchain}"):
        return output_of(ROOT / "scripts/install-ghc", toolchain)


@functools.cache
def ghc_version(toolchain: str = SYSTEM_GHC) -> str:
    return output_of(ghc(toolchain), "--numeric-version")


def rts_headers(toolchain: str = SYSTEM_GHC) -> Path:
    """The folder that holds Rts.h."""
    return next(Path(output_of(ghc(toolchain), "--print-libdir")).rglob("Rts.h")).parent


def _digest(sources: Sequence[Path], words: Sequence[str]) -> str:
    inputs = [source.read_bytes() for source in sources] + [word.encode() for word in words]
    return hashlib.sha256(b"\0".join(inputs)).hexdigest()[:12]


def _cached(folder: Path, product: Path, make: Callable[[Path], object]) -> Path:
    with _locked(folder.name):
        if not product.exists():
            product.parent.mkdir(parents=True, exist_ok=True)
            partial = product.with_suffix(".partial")
            make(partial)
            partial.rename(product)
    return product


def haskell(source: str | Path, *flags: str, toolchain: str = SYSTEM_GHC) -> Path:
    """Builds tests/programs/NAME.hs, or a file given by its path, with the C file of the same stem."""
    main = source if isinstance(source, Path) else PROGRAMS / f"{source}.hs"
    sources = [path for path in (main, main.with_suffix(".c"), main.with_name("Support.hs")) if path.exists()]
    # Builds that differ only in how they are linked share their object files.
    compile_flags = [flag for flag in flags if flag not in LINK_ONLY_FLAGS]
    folder = CACHE / f"{main.stem}-{_digest(sources, [ghc_version(toolchain), *GHC_FLAGS, *compile_flags])}"

    def make(output: Path) -> None:
        # Copies keep whatever GHC writes beside a source file out of the tree.
        copies = [shutil.copy2(path, folder) for path in sources]
        output_of(ghc(toolchain), *GHC_FLAGS, *flags, "-outputdir", folder / "objects", "-o", output, *copies)

    return _cached(folder, folder / _digest([], flags) / main.stem, make)


def c(name: str, *flags: str, suffix: str = "") -> Path:
    """Builds tests/programs/NAME.c on its own."""
    source = PROGRAMS / f"{name}.c"
    folder = CACHE / f"{name}-{_digest([source], flags)}"
    return _cached(folder, folder / (name + suffix),
                   lambda output: output_of("cc", "-O", "-o", output, source, *flags))
