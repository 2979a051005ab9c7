"""The project's own tools do their jobs."""

import re
import sys
from pathlib import Path

from scripts.check_layering import objection
from tests.harness import build, product
from tests.harness.case import Case


class Tools(Case):
    def test_demo_shows_both_leaks(self):
        text = build.output_of("env", "-C", build.ROOT, sys.executable, "-B", "-m", "scripts.demo")
        _, sessions, thunks = text.split("$ heapwright why")
        self.assertRegex(sessions, r"(?s)Bin.*Main\.Session")
        self.assertRegex(thunks, r"200,?000")

    def test_version_is_the_same_everywhere(self):
        version = product.run("--version").stdout.split()[1]
        cabal = (build.ROOT / "bindings/haskell/heapwright.cabal").read_text()
        self.assertEqual(re.findall(r"(?m)^version: +(\S+)", cabal), [version])
        self.assertIn(f"\n## {version}", (build.ROOT / "CHANGELOG.md").read_text())

    def test_layering_rules(self):
        allowed = {
            ("graph/trace.c", "base/error.h"): True,
            ("graph/trace.c", "runtime/runtime.h"): True,
            ("runtime/runtime.c", "runtime/ghc/ghc.h"): False,
            ("cli/main.c", "heapwright/census.h"): True,
            ("base/error.c", "image/image.h"): False,
            ("graph/trace.c", "runtime/ghc/ghc.h"): False,
            ("runtime/ddc/roots.c", "runtime/ghc/ghc.h"): False,
            ("cli/main.c", "base/error.h"): False,
            ("report/text.c", "cli/options.h"): False,
            ("base/error.c", "base/../image/image.h"): False,
        }
        self.assertEqual({pair: objection(*map(Path, pair)) is None for pair in allowed}, allowed)
