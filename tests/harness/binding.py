"""Builds programs that use bindings/haskell, against the library beside the heapwright under test."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from tests.harness import build, product

PACKAGE = build.ROOT / "bindings/haskell"
LIBRARIES = product.BINARY.parent / "lib"


def environment() -> dict[str, str]:
    return {**os.environ, "PKG_CONFIG_PATH": str(LIBRARIES / "pkgconfig"), "LD_LIBRARY_PATH": str(LIBRARIES)}


def program(folder: Path, sources: Sequence[Path], *flags: str, toolchain: str = build.SYSTEM_GHC) -> Path:
    """Compiles without cabal, which may be older than the compiler."""
    # Copies keep whatever GHC writes beside a source file out of the tree.
    copies = [shutil.copy(path, folder) for path in [*sources, *PACKAGE.glob("cbits/*.c")]]
    output = folder / "program"
    build.output_of(build.ghc(toolchain), *flags, "-outputdir", folder, "-o", output, *copies,
                    f"-i{PACKAGE / 'src'}", f"-I{build.ROOT / 'include'}", f"-L{LIBRARIES}", "-lheapwright",
                    f"-optl-Wl,-rpath,{LIBRARIES},--allow-shlib-undefined")
    return output
