"""A redacted snapshot keeps the structure and none of the data."""

import re

from tests.e2e.saved import SavedCase, kernel_core
from tests.harness import build, product
from tests.harness.case import QUICK, for_each

NUMBER = 0x1234_5678_9abc_de00
PLACES = ["pinned", "unpinned", "large", "garbage"]


class Redaction(SavedCase):
    def save(self, target, name, *options):
        product.run("snapshot", target, "-o", self.folder / name, *options)
        return self.folder / name

    def assert_same_structure(self, redacted, whole):
        for question in ["census"], ["census", "--by", "module"]:
            self.assertEqual(*[product.ask(*question, each, "--limit", 0)["rows"] for each in (redacted, whole)])
        self.assertEqual(*[sorted((row["retained"], row["bytes"]) for row in product.ask(
            "retained", each, "--limit", 0)["rows"]) for each in (redacted, whole)])

    @for_each({name: name for name in [build.SYSTEM_GHC] + ["9.12.1"] * (not QUICK)})
    def test_secrets_with(self, toolchain):
        program = build.haskell("Secrets", "-threaded", toolchain=toolchain)
        target = self.start_idle("env", "KEY=swordfish-environment", program, "swordfish", str(NUMBER))
        whole = self.save(target.pid, "whole")
        for secret in [f"swordfish-{place}".encode() for place in ["literal", *PLACES]] + [NUMBER.to_bytes(8, "little")]:
            self.assertIn(secret, whole.read_bytes())
        self.assertRegex(product.run("show", whole, "Vault").stdout, r'(?s)"swordfish-string".*115, ?119')

        redacted = self.save(whole, "redacted", "--redact")
        for path in redacted, self.save(target.pid, "live", "--redact"), self.save(kernel_core(target), "of-core", "--redact"):
            for secret in b"sword", b"dfish", NUMBER.to_bytes(8, "little")[1:], bytes(program.parent):
                self.assertNotIn(secret, path.read_bytes())
            shown = product.run("show", path, "Vault").stdout
            self.assertIn("Vault", shown)
            self.assertNotRegex(shown, rf"sword|115, ?119|{NUMBER}")
            # One character stands for all, so the pointers spell nothing either.
            raw = product.run("show", path, "Vault", "--raw", "--depth", 100, "--limit", 0).stdout
            self.assertLessEqual(len(set(re.findall(r"(0x[0-9a-f]+)\W+(?:\w+\.)*C#", raw))), 1, raw)
        self.assert_same_structure(redacted, whole)
        self.assertEqual(*[sorted(frame.get("name", "") for group in product.ask("threads", each, "--limit", 0)["groups"]
                                  if group["state"] == "mvar" for frame in group["frames"]) for each in (redacted, whole)])

    @for_each({"running": ["allocating"], "collecting": ["collecting", "-qg"]})
    def test_of_a_program_that_is(self, mode):
        target = self.start_busy(*mode, megabytes=2)
        for _ in range(3):
            self.assert_right(product.census(self.save(target.pid, "redacted", "--redact", "--max-wait", 0)))

    def test_every_kind_of_closure(self):
        target = self.start(build.haskell("Zoo", "-threaded"), "+RTS", "-T", "-A16m")
        target.read_numbers()
        target.wait_until_stopped()
        whole = self.save(target.pid, "whole")
        self.assert_same_structure(self.save(whole, "redacted", "--redact"), whole)
