"""Several workers give the answers of one. `make test-threads` runs this under ThreadSanitizer."""

import json
import os

from tests.e2e.saved import SavedCase
from tests.harness import build, product
from tests.harness.case import for_each

os.environ.setdefault("TSAN_OPTIONS", "halt_on_error=1:exitcode=99")
JOBS = 4


def without_target(answer):
    return {key: value for key, value in answer.items() if key != "target"}


class Workers(SavedCase):
    def start_still(self):
        target = self.start_idle(build.haskell("Holders"))
        target.stop()
        return target

    @for_each({"census": ["census", "--by", "module,size"], "retained": ["retained"], "why": ["why", "Event"],
               "leaks": ["leaks"], "memory": ["memory"], "threads": ["threads"],
               "spooled": ["retained", "--max-memory", "1M"],
               "query": ["query", "select count(*) from edges"]})
    def test_same(self, words):
        target = self.start_still()
        one, many = (product.ask(words[0], target.pid, *words[1:], "--jobs", jobs) for jobs in (1, JOBS))
        self.assertEqual(without_target(many), without_target(one))

    def test_files(self):
        saved = self.save(self.start_still().pid, "saved", "--jobs", JOBS)
        for form in "heapsnapshot", "pprof", "html":
            product.run("export", saved, "-o", self.folder / form, "--format", form, "--jobs", JOBS)
        total = product.census(saved, "--jobs", 1)["total"]["bytes"]
        exported = json.loads((self.folder / "heapsnapshot").read_text())
        fields = exported["snapshot"]["meta"]["node_fields"]
        self.assertEqual(sum(exported["nodes"][fields.index("self_size")::len(fields)]), total)

    def test_busy_target(self):
        target = self.start_busy(megabytes=16)
        for _ in range(3):
            self.assert_right(product.census(target.pid, "--jobs", JOBS))
        product.run(target.pid, "--jobs", JOBS)
        product.run("watch", target.pid, "--samples", 1, "--jobs", JOBS)
        self.assertGreater(product.ask("profile", target.pid, "--duration", "0.3s", "--wall")["samples"], 0)
        self.assert_runs_on(target)
