"""Debian's pandoc on an emulated AArch64 kernel. Slow, so only with HEAPWRIGHT_AARCH64=1."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from tests.e2e.test_exact import last_bands
from tests.harness import arm64, build, product, workloads
from tests.harness.case import Case

# The filter never answers. With -i0 every collection takes a census, the one on going idle too.
IDLE = """
printf '#!/bin/sh\\ntouch /waiting\\nexec sleep 1000\\n' >/filter
chmod +x /filter
pandoc --filter /filter /document.md +RTS -hT -i0 -A32m -RTS &
until [ -e /waiting ]; do sleep 1; done
until cmp -s pandoc.hp /seen; do cp pandoc.hp /seen; sleep 3; done
"""
BUSY = """
pandoc --file-scope -o /dev/null -t html $(yes /document.md | head -200) &
sleep 3
"""
CORES = f"""
ulimit -c unlimited
dump() {{ kill -ABRT $!; wait $!; mv core $1; }}
{IDLE}
dump idle
for n in 1 2 3; do {BUSY} dump busy$n; done
sleep 1000 &
sleep 1
dump sleep
"""
LIVE = f"""
{IDLE}
heapwright census $! --by closure-type --limit 0 --json >idle.json
heapwright snapshot $! -o idle
{BUSY}
for n in 1 2 3; do heapwright census $! --limit 0 --json >busy$n.json; done
kill $! && touch survived
"""


@unittest.skipUnless(os.environ.get("HEAPWRIGHT_AARCH64"), "HEAPWRIGHT_AARCH64 is not set")
class Pandoc(Case):
    def setUp(self):
        self.enterContext(build._locked("arm64"))
        self.root = arm64.unpacked("pandoc", "pandoc", "busybox-static")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir=arm64.FOLDER)))

    def emulate(self, script, **files):
        return arm64.run(self.root, script, self.folder, {"document.md": workloads.pandoc(1)[-1], **files})

    def assert_bands(self, census, out):
        ours, theirs = product.column(census, "bytes"), last_bands(out / "pandoc.hp")
        self.assertGreater(len(theirs), 50)
        # -hT charges pinned objects by the block or not at all.
        self.assertGreaterEqual(theirs.pop("ARR_WORDS"),
                                ours.pop("ARR_WORDS") - census["accounting"]["pinned_bytes"])
        self.assertEqual(ours, theirs)

    def assert_at_work(self, census):
        self.assertTrue(census["target"]["complete"])
        self.assertGreater(census["total"]["bytes"], 200_000)
        self.assertTrue(any(row["name"].startswith("Text.Pandoc.") for row in census["rows"]))

    def test_cores(self):
        out, files = self.emulate(CORES), ["--sysroot", self.root]
        census = product.census(out / "idle", "--by", "closure-type", *files)
        self.assert_bands(census, out)
        for n in 1, 2, 3:
            self.assert_at_work(product.census(out / f"busy{n}", *files))
        self.assert_refused("only runtime supported on AArch64", out / "sleep", *files)

        product.run("snapshot", out / "idle", "-o", out / "saved", *files)
        for command in "census", "retained", "threads":
            self.assertEqual({**product.ask(command, out / "saved"), "target": None},
                             {**product.ask(command, out / "idle", *files), "target": None})
        product.run("snapshot", out / "saved", "-o", out / "redacted", "--redact")
        self.assertEqual(product.census(out / "redacted")["total"], census["total"])

    def test_running_there(self):
        out = self.emulate(LIVE, **arm64.heapwright())
        self.assert_bands(json.loads((out / "idle.json").read_text()), out)
        self.assert_bands(product.census(out / "idle", "--by", "closure-type"), out)
        for n in 1, 2, 3:
            self.assert_at_work(json.loads((out / f"busy{n}.json").read_text()))
        self.assertTrue((out / "survived").exists())
