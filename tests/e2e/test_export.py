"""Each export, as its real consumer reads it."""

import html
import json
import re
from collections import Counter

from tests.e2e import test_mercury
from tests.e2e.queried import LABEL, LABELLED, OPERATOR, SECRET, QueriedCase
from tests.harness import build, consumers, product
from tests.harness.case import for_each


class ExportCase(QueriedCase):
    def export(self, name, *arguments):
        product.run("export", self.heap, *arguments, "-o", self.folder / name)
        return self.folder / name

    def assert_memlab_agrees(self):
        """Gives its nodes."""
        nodes = consumers.memlab(self.export("out.heapsnapshot"))
        ours = self.rows("SELECT address, name, bytes, retained, dominator FROM objects")
        first = len(nodes) - len(ours)
        address = [None] * first + [row[0] for row in ours]
        theirs = [[address[index], node["name"], node["bytes"], node["retained"], address[node["dominator"]]]
                  for index, node in enumerate(nodes) if index >= first]
        self.assertEqual([pair for pair in zip(ours, theirs) if pair[0] != pair[1]][:5], [])
        self.assertEqual(nodes[0]["retained"], product.census(self.heap)["total"]["bytes"])
        self.assertEqual(sum(len(node["fields"]) for node in nodes[first:]),
                         self.one("SELECT count(*) FROM edges"))
        return nodes


class OtherRuntimes(ExportCase):
    def check(self, target, largest):
        self.heap, self.folder = target.pid, target.folder
        name, preview, path = self.rows("SELECT name, preview(address), path(address) FROM objects "
                                        "ORDER BY retained DESC LIMIT 1")[0]
        self.assertRegex(preview, largest)
        self.assertTrue(path.endswith(name), path)
        self.assertGreater(self.one("SELECT count(*) FROM threads JOIN frames ON thread = id"), 0)
        self.assert_memlab_agrees()
        consumers.graphviz(self.export("out.dot", name), "svg")
        self.assertIn(name, consumers.pprof(self.export("out.pprof"), "-top", "-nodefraction=0"))

    def test_ddc(self):
        target = self.start(build.c("Discus", "-DLAYOUT=2019"), "1000")
        target.read_numbers()
        self.check(target, r"\w")

    def test_mercury(self):
        self.check(test_mercury.MercuryCase.launch(self), r"^\[")


class Export(ExportCase):
    def setUp(self):
        self.capture(LABELLED)

    def test_memlab_finds_our_dominators_and_retained_sizes(self):
        nodes = self.assert_memlab_agrees()
        self.assertGreater(self.one("SELECT count(*) FROM objects('Knot') WHERE referrers > 1"), 100)
        self.assertIn(OPERATOR, {node["name"] for node in nodes})
        self.assertTrue(any(LABEL in node["name"] for node in nodes))

    def test_memlab_reads_values(self):
        nodes = consumers.memlab(self.export("out.heapsnapshot", "--with-values"))
        secret, = (node for node in nodes if node["name"] == "Main.Secret")
        self.assertIn(SECRET, nodes[secret["fields"][-1]]["name"])

    def pprof_top(self, file, *options):
        text = consumers.pprof(file, "-top", "-nodefraction=0", "-nodecount=9999", *options)
        rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)$", text, re.MULTILINE)
        return ({name: int(flat) for flat, _, name in rows if int(flat)},
                {name: int(cumulative) for _, cumulative, name in rows})

    def test_pprof_has_the_census_and_the_retained_sizes(self):
        file, census = self.export("out.pb.gz"), product.census(self.heap)
        flat, cumulative = self.pprof_top(file, "-unit=B")
        self.assertEqual(flat, product.column(census, "bytes"))
        self.assertEqual(cumulative["Main.Shop"], self.one("SELECT retained FROM objects('Shop')"))
        self.assertEqual(self.pprof_top(file, "-sample_index=inuse_objects")[0],
                         product.column(census, "objects"))
        self.assertRegex(consumers.pprof(file, "-traces"),
                         r"Main.Order\n +Data.Map.Internal.Bin\n +Main.Shop\n +stable pointer \d+\n-")

    def drawn(self, *arguments):
        """The lines of each box as Graphviz draws them, and the arrows between their first lines."""
        graph = json.loads(consumers.graphviz(self.export("out.dot", *arguments), "json"))
        boxes = [[step["text"] for step in box["_ldraw_"] if step["op"] == "T"] for box in graph["objects"]]
        return boxes, [(boxes[arrow["tail"]][0], arrow.get("label", "").strip(), boxes[arrow["head"]][0])
                       for arrow in graph.get("edges", [])]

    def test_graphviz_draws_the_types(self):
        boxes, arrows = self.drawn("--limit", 0)
        self.assertIn(["Main.Order", "120 kB in 5,000 objects"], boxes)
        self.assertIn(("Data.Map.Internal.Bin", "×5,000", "Main.Order"), arrows)
        self.assertEqual(sum(int(re.sub(r"\D", "", label)) for _, label, _ in arrows),
                         self.one("SELECT count(*) FROM edges"))
        boxes, _ = self.drawn("--limit", 12)
        self.assertEqual(len(boxes), 12)
        self.assertIn(["Main.Shop", "16 B in 1 object"], boxes)

    def test_graphviz_draws_a_neighbourhood(self):
        boxes, arrows = self.drawn("Twice", "--depth", 2)
        self.assertEqual(Counter(re.sub(r" \d+$", "", box[0]) for box in boxes),
                         {"Main.Twice": 1, "Main.Job": 2, "stable pointer": 1})
        self.assertIn(("Main.Twice", "×2", "Main.Job"), arrows)
        self.assertEqual([box[-1] for box in boxes if box[0] == "Main.Job"], ["+ 1 referrer", "+ 1 pointer"])
        self.assertIn((OPERATOR, "0", "Main.Job"), self.drawn("Job")[1])

    def test_markup_stays_text_in_a_drawing(self):
        picture = consumers.graphviz(self.export("out.dot", f"thread:{LABEL}"), "svg")
        self.assertIn(LABEL, html.unescape(picture))
        self.assertNotIn("<i>", picture)

    @for_each({"html": ["html"], "heapsnapshot": ["heapsnapshot"], "dot": ["dot", "Secret"]})
    def test_values_come_only_on_request(self, arguments):
        plain = self.export("plain", "--format", *arguments).read_text()
        self.assertNotIn(SECRET, plain)
        # The report previews only the largest structures.
        if arguments != ["html"]:
            self.assertIn(SECRET, self.export("full", "--with-values", "--format", *arguments).read_text())

    def test_nothing_depends_on_a_secret(self):
        def exports():
            snapshot = json.loads(self.export("out.heapsnapshot").read_text())
            # The order of the strings differs from run to run.
            snapshot["nodes"][1::7] = [snapshot["strings"][name] for name in snapshot["nodes"][1::7]]
            return [snapshot["nodes"], snapshot["edges"], sorted(snapshot["strings"]),
                    self.export("out.dot", "Secret", "--depth", 0).read_bytes()]

        first = exports()
        self.capture(LABELLED, secret="z" * len(SECRET))
        self.assertEqual([before == after for before, after in zip(first, exports())], [True] * 4)

    def test_a_file_is_private_and_a_pipe_gets_only_the_export(self):
        answer = product.ask("export", self.pid, "-o", self.folder / "out.heapsnapshot")
        status = (self.folder / "out.heapsnapshot").stat()
        self.assertEqual((answer["format"], answer["bytes"]), ("heapsnapshot", status.st_size))
        self.assertEqual(status.st_mode & 0o777, 0o600)
        piped = json.loads(product.run("export", self.heap, "--format", "heapsnapshot", "-o", "-").stdout)
        self.assertEqual(len(piped["nodes"]), 7 * piped["snapshot"]["node_count"])
        self.assertEqual(len(piped["edges"]), 3 * piped["snapshot"]["edge_count"])

    def test_threads_write_in_order(self):
        self.heap = self.start_ready(build.haskell("Holders")).pid
        one, many = (json.loads(self.export("out.heapsnapshot", "-j", n).read_text()) for n in (1, 5))
        self.assertTrue(one["edges"][-999999:] == many["edges"][-999999:])
        self.assertTrue(many["nodes"][2::7] == list(range(1, 2 * many["snapshot"]["node_count"], 2)))

    def test_refusals_leave_an_older_file_alone(self):
        file = self.folder / "out.heapsnapshot"
        file.write_text("older")
        self.assert_refused("nodes are more than the 1,000", "export", self.heap, "-o", file, "--limit", 1000)
        self.assert_refused("cannot lay out", "export", self.heap, "Shop", "-o", file, "--format", "dot",
                            "--limit", 0, "--depth", 0)
        self.assertEqual(file.read_text(), "older")
        self.assert_refused("no space", "export", self.heap, "--format", "heapsnapshot", "-o", "/dev/full")
        self.assert_refused("cannot write", "export", "no-such-target", "-o", self.folder / "absent/out.dot")

    def test_mistakes_are_found_before_the_target_is_opened(self):
        for reason, arguments in {"-o FILE": [], "no format follows": ["-o", "out.txt"],
                                  "no format 'png'": ["-o", "out.dot", "--format", "png"],
                                  "only dot": ["Order", "-o", "out.pprof"],
                                  "no place for values": ["-o", "out.pprof", "--with-values"],
                                  "--depth": ["-o", "out.dot", "--depth", 2],
                                  "--limit": ["-o", "out.html", "--limit", 2]}.items():
            self.assert_refused(reason, "export", "no-such-target", *arguments, status=product.USAGE,
                                cwd=self.folder)
