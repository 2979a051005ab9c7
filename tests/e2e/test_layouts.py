"""The table of GHC releases agrees with each toolchain's own headers."""

import tempfile

from tests.harness import build
from tests.harness.case import TOOLCHAINS, Case, for_each


class Layouts(Case):
    @for_each(TOOLCHAINS)
    def test_headers_of(self, toolchain):
        sources = build.ROOT / "src"
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/layouts"
            for threading in ["-DTHREADED_RTS", "-UTHREADED_RTS"]:
                build.output_of("cc", "-o", program, threading, "-include", "ghcversion.h",
                                "-I", build.rts_headers(toolchain), "-I", sources,
                                build.PROGRAMS / "layouts.c", sources / "runtime/ghc/versions.c")
                self.assertEqual(build.output_of(program), "")
