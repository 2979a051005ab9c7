"""The table of GHC releases agrees with each toolchain's own headers."""

import tempfile
from pathlib import Path

from tests.harness import build
from tests.harness.case import TOOLCHAINS, Case, for_each


class Layouts(Case):
    @for_each(TOOLCHAINS)
    def test_headers_of(self, toolchain):
        sources = build.ROOT / "src"
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/layouts"
            for way in ["-DTHREADED_RTS", "-DPROFILING"]:
                build.output_of("cc", "-o", program, way, "-include", "ghcversion.h",
                                "-I", build.rts_headers(toolchain), "-I", sources,
                                build.PROGRAMS / "layouts.c", sources / "runtime/ghc/versions.c")
                self.assertEqual(build.output_of(program), "")

    @for_each({claimed: (toolchain, claimed) for toolchain, claimed in
               [(build.SYSTEM_GHC, "9.2.8"), ("9.2.8", "9.2.5"), ("9.8.4", "9.10.")]
               if toolchain in TOOLCHAINS})
    def test_other_layouts_are_refused_in_a_program_that_claims(self, case):
        toolchain, claimed = case
        image = build.haskell("Zoo", "-threaded", "-optl-s", toolchain=toolchain).read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "Zoo"
            program.write_bytes(image.replace(build.ghc_version(toolchain).encode(), claimed.encode()))
            program.chmod(0o700)
            target = self.start(program)
            target.wait_until_stopped()
            self.assert_refused(f"not laid out as that of GHC {claimed}", "census", target.pid)
