"""Every command works on the distribution's own stripped programs while they are busy."""

from tests.harness import product, workloads
from tests.harness.case import Case, for_each, repeats


class RealPrograms(Case):
    @for_each({
        "pandoc": (workloads.pandoc, "Text.Pandoc."),
        "shellcheck": (workloads.shellcheck, "ShellCheck."),
        "compiler": (workloads.compiler, "GHC.Core."),
    })
    def test_busy(self, case):
        workload, own_modules = case
        target = self.start(*workload())
        target.wait_for_work(1)
        seen = set()
        for _ in repeats(10):
            census = product.census(target.pid)
            # A reader that loses the threads still finds a few kilobytes.
            self.assertGreater(census["total"]["bytes"], 200_000)
            seen |= {row["name"] for row in census["rows"]}
        self.assertTrue(any(name.startswith(own_modules) for name in seen))

        self.assert_fits_a_screen(product.run(target.pid).stdout)
        self.assertGreater(product.ask(target.pid)["holders"][0]["retained"], 10_000)
        self.assertGreater(product.ask("retained", target.pid)["rows"][0]["retained"], 10_000)
        self.assertGreater(product.ask("why", target.pid, "THUNK")["paths"][0]["objects"], 0)
        for words in ["census"], ["retained"], ["why", "THUNK"]:
            self.assertGreater(len(product.run(words[0], target.pid, *words[1:]).stdout.splitlines()), 3)
        target.wait_for_work(0.1)
