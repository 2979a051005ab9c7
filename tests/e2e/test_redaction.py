"""A redacted snapshot keeps the structure and none of the data."""

import re

from tests.e2e.saved import SavedCase, kernel_core
from tests.harness import build, product
from tests.harness.case import QUICK, for_each

NUMBER = 0x1234_5678_9abc_de00
PLANTED = [f"swordfish-{place}".encode() for place in ["literal", "pinned", "unpinned", "large", "garbage"]]


def structure(snapshot):
    holders = product.ask("retained", snapshot, "--limit", 0)["rows"]
    groups = product.ask("threads", snapshot, "--limit", 0)["groups"]
    return (product.census(snapshot)["rows"], product.census(snapshot, "--by", "module")["rows"],
            sorted((row["retained"], row["bytes"]) for row in holders),
            {frame.get("name") for group in groups if group["state"] == "mvar" for frame in group["frames"]})


class Redaction(SavedCase):
    def assert_blank(self, path, *more):
        for secret in b"sword", b"dfish", NUMBER.to_bytes(8, "little")[1:], *more:
            self.assertNotIn(secret, path.read_bytes())
        shown = product.run("show", path, "Vault").stdout
        self.assertNotRegex(shown, rf"sword|115, ?119|{NUMBER}")
        self.assertIn("Vault", shown)

    def characters_pointed_to(self, path):
        raw = product.run("show", path, "Vault", "--raw", "--depth", 100, "--limit", 0).stdout
        return set(re.findall(r"(0x[0-9a-f]+)\W+(?:\w+\.)*C#", raw))

    @for_each({name: name for name in [build.SYSTEM_GHC] + ["9.12.1"] * (not QUICK)})
    def test_secrets_with(self, toolchain):
        program = build.haskell("Secrets", "-threaded", toolchain=toolchain)
        target = self.start_idle("env", "KEY=swordfish-environment", program, "swordfish", str(NUMBER))
        whole = self.save(target.pid, "whole")
        for secret in *PLANTED, NUMBER.to_bytes(8, "little"):
            self.assertIn(secret, whole.read_bytes())
        self.assertRegex(product.run("show", whole, "Vault").stdout, r'(?s)"swordfish-string".*115, ?119')
        self.assertGreater(len(self.characters_pointed_to(whole)), 8)

        redacted = self.save(whole, "redacted", "--redact")
        self.assertEqual(structure(redacted), structure(whole))
        self.assertEqual(len(self.characters_pointed_to(redacted)), 1)
        self.assert_blank(redacted, bytes(program.parent))
        self.assert_blank(self.save(target.pid, "live", "--redact"))
        self.assert_blank(self.save(kernel_core(target), "of-core", "--redact"))

    @for_each({"running": ["allocating"], "collecting": ["collecting", "-qg"]})
    def test_of_a_program_that_is(self, mode):
        target = self.start_busy(*mode, megabytes=2)
        for _ in range(3):
            self.assert_right(product.census(self.save(target.pid, "redacted", "--redact", "--max-wait", 0)))

    def test_every_kind_of_closure(self):
        target = self.start(build.haskell("Zoo", "-threaded", "-optl-s"), "+RTS", "-T", "-A16m")
        target.read_numbers()
        target.wait_until_stopped()
        whole = self.save(target.pid, "whole")
        self.assertEqual(structure(self.save(whole, "redacted", "--redact")), structure(whole))
