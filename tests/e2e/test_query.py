"""The virtual tables against plain SQLite, against other commands, and against what the program built."""

import json
import re
import sqlite3
import subprocess

from tests.e2e import test_statepoints
from tests.e2e.queried import LABEL, LABELLED, SECRET, QueriedCase
from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, for_each
from tests.harness.process import PATIENCE

MANUAL = (build.ROOT / "docs/query.md").read_text()
*QUESTIONS, SEARCH = re.findall(r"```sql\n(.*?);\n```", MANUAL, re.DOTALL)
CONDITIONS = dict(re.findall(r"^\| ([a-z ]+) \| `(.*)` \|$", MANUAL, re.MULTILINE))
GREETING = '<b>"grüße" €😀\\x1b'


def number(cell):
    return int(cell, 16) if isinstance(cell, str) and re.fullmatch("0x[0-9a-f]+", cell) else cell


class Query(QueriedCase):
    def session(self, text, *options):
        return subprocess.run(product.command("query", self.heap, *options), input=text, capture_output=True,
                              text=True, timeout=PATIENCE, cwd=self.folder)

    @for_each({name: name for name in list(TOOLCHAINS)[::6]})
    def test_the_manuals_questions(self, toolchain):
        self.capture(toolchain=toolchain)
        census, pointers, holders, orders, arrays, thunks, copies, strings, below, queues = (
            self.rows(question) for question in QUESTIONS)
        self.assertIn(["Main.Order", 5000, 120000, 24], [row[:4] for row in census])
        self.assertIn(["Data.Map.Internal.Bin", "Main.Order", 5000], pointers)
        self.assertIn(["Main.Shop", 16 + 5000 * (48 + 24 + 16)], [row[1:3] for row in holders])
        self.assertEqual(len(orders), 100)
        for _, preview, path in orders:
            self.assertRegex(preview, r"^Order (\d+#) \1$")
            self.assertRegex(path,
                             r"^stable pointer \d+ → Main.Shop → Data.Map.Internal.Bin( ×\d+)? → Main.Order$")
        self.assertEqual([row[1] for row in arrays], [200216] * 3)
        self.assertEqual(thunks[0][2], 300)
        self.assertEqual(copies[0][:2], [3, 3 * 200216])
        self.assertEqual(strings[0], [GREETING, 40])
        self.assertEqual(sum(row[2] for row in below), 16 + 5000 * (48 + 24 + 16))
        self.assertEqual(queues[0][1:3], ["mvar", 4])

    def search(self, condition):
        return self.rows(SEARCH.replace("o.name = 'Main.Order'", condition))

    def test_ghc_debugs_searches(self):
        self.capture()
        address, info = self.rows("SELECT address, info FROM objects('Shop') JOIN types ON id = type")[0]
        for search, name in {"address": "Main.Shop", "info table": "Main.Shop", "constructor": "Main.Order",
                             "closure type": "THUNK", "size": "ARR_WORDS", "large byte array": "ARR_WORDS",
                             "table name": "THUNK Main"}.items():
            condition = CONDITIONS[search].replace("0x4200104a18", address).replace("0x40cba0", info)
            self.assertTrue(any(row[1].startswith(name) for row in self.search(condition)), search)
        self.assert_refused("-prof", "query", self.heap, "SELECT era FROM objects", status=product.UNREADABLE)

    def test_cost_centres_and_eras(self):
        self.capture("-prof", options=("-hb",))
        self.assertTrue(self.search(CONDITIONS["cost centre"] + " AND o.name = 'Main.Order'"))
        self.assertFalse(self.search(CONDITIONS["cost centre"] + " AND o.name = 'Main.Job'"))
        self.assertEqual(dict(self.rows("SELECT cost_centre, sum(bytes) FROM objects GROUP BY 1")),
                         product.column(product.census(self.heap, "--by", "cost-centre"), "bytes"))
        self.assertTrue(self.search(CONDITIONS["era"]))

    def test_indexes_and_orders_agree_with_plain_tables(self):
        self.capture()
        plain = sqlite3.connect(":memory:")
        self.addCleanup(plain.close)
        for table in ["objects", "edges", "types", "roots", "threads", "frames"]:
            answer = product.ask("query", self.heap, f"SELECT * FROM {table}")
            plain.execute(f"CREATE TABLE {table}({', '.join(answer['columns'])})")
            plain.executemany(f"INSERT INTO {table} VALUES({', '.join('?' * len(answer['columns']))})",
                              [list(map(number, row)) for row in answer["rows"]])
        shared = self.one("SELECT address FROM objects ORDER BY referrers DESC LIMIT 1")
        twice = self.one("SELECT target FROM objects('Twice') JOIN edges ON source = address AND slot = 1")
        statements = [
            # These come before any index has been built.
            "SELECT type, count(*) FROM objects GROUP BY type",
            "SELECT address, type, name, kind, bytes FROM objects",
            "SELECT type, count(*), sum(bytes) FROM objects GROUP BY type",
            "SELECT kind, count(*) FROM objects GROUP BY kind",
            "SELECT address, name FROM objects WHERE name = 'Main.Order' OR kind = 'CONSTR' ORDER BY 1",
            "SELECT name, max(retained) FROM objects WHERE name LIKE 'main.%' GROUP BY name",
            "SELECT DISTINCT name FROM objects WHERE kind = 'CONSTR' ORDER BY name",
            "SELECT DISTINCT name FROM objects ORDER BY name DESC",
            "SELECT address FROM objects WHERE name GLOB '*.[KS]*' ORDER BY address",
            "SELECT address FROM objects WHERE type IN (SELECT id FROM types WHERE objects < 50) ORDER BY 1",
            "SELECT count(*) FROM objects WHERE name = 'main.order' COLLATE NOCASE",
            "SELECT count(*) FROM objects WHERE name = 'main.order' OR type IN (999999, -1, NULL)",
            f"SELECT count(*) FROM objects WHERE address IN ({shared}, {shared} + 1, {shared} + 8.5, 0, 'x')",
            "SELECT a.name, count(*) FROM objects a JOIN objects b ON b.dominator = a.address GROUP BY 1",
            f"SELECT * FROM edges WHERE target IN ({shared}, {twice}) ORDER BY 1, 2",
            f"SELECT * FROM edges WHERE source = {twice} OR target = {twice} ORDER BY 1, 2",
            f"SELECT source, count(*) FROM edges WHERE target = {twice} GROUP BY source",
            "SELECT source, slot FROM objects CROSS JOIN edges ON target = address ORDER BY 1, 2",
            "SELECT r.name, o.name FROM objects o CROSS JOIN roots r ON target = address WHERE bytes > 64 "
            "ORDER BY 1, 2",
            "SELECT id, r.name, sum(count) FROM threads JOIN frames f ON f.thread = id "
            "JOIN roots r ON r.thread = id AND target = address GROUP BY 1, 2",
        ]
        answers = self.session(";\n".join(statements), "--json").stdout.splitlines()
        self.assertEqual(len(answers), len(statements))
        for statement, answer in zip(statements, answers):
            ours = [tuple(map(number, row)) for row in json.loads(answer)["rows"]]
            self.assertTrue(ours and ours == plain.execute(statement).fetchall(), statement)

    def test_look_ups_scan_nothing(self):
        self.capture()
        for search in ["objects WHERE address", "objects WHERE type", "objects WHERE dominator",
                       "edges WHERE source", "edges WHERE target", "frames WHERE thread"]:
            (*_, plan), = self.rows(f"EXPLAIN QUERY PLAN SELECT * FROM {search} = 1")
            self.assertNotIn("INDEX 0:", plan)
        self.assertEqual(len(self.rows("EXPLAIN QUERY PLAN SELECT count(*) FROM objects GROUP BY type")), 1)

    def test_the_graph_is_whole(self):
        self.capture()
        reached = self.one("""WITH RECURSIVE reached(address) AS (
            SELECT target FROM roots UNION SELECT target FROM reached JOIN edges ON source = address)
            SELECT count(*) FROM reached""")
        self.assertEqual(reached, product.census(self.heap)["total"]["objects"])
        self.assertEqual(self.one("""SELECT count(*) FROM edges JOIN objects a ON a.address = source
            JOIN objects b ON b.address = target WHERE b.depth > a.depth + 1"""), 0)
        self.assertEqual(self.one("""SELECT count(*) FROM objects o WHERE depth > 0 AND NOT EXISTS (
            SELECT 1 FROM edges WHERE source = o.parent AND target = o.address)"""), 0)
        self.assertIn([500 * 16], self.rows(
            "SELECT retained FROM edges JOIN objects ON address = target WHERE slot IS NULL"))

    def test_threads_agree_with_the_command(self):
        self.capture(LABELLED)
        groups = product.ask("threads", self.heap, "--limit", 0)["groups"]
        self.assertEqual(
            sorted(self.rows("SELECT state, (SELECT sum(count) FROM frames WHERE thread = id) FROM threads")),
            sorted([group["state"], group["depth"]] for group in groups for _ in range(group["count"])))
        self.assertEqual(self.rows("SELECT DISTINCT label FROM threads WHERE state = 'mvar'"), [[LABEL]])

    def test_threads_need_no_heap(self):
        target, _ = test_statepoints.Parked.park(self, test_statepoints.program())
        self.heap = target.pid
        self.assertEqual(self.one("SELECT sum(count) FROM threads JOIN frames ON thread = id "
                                  "WHERE name = 'descend' AND retained IS NULL"), test_statepoints.DEPTH + 1)
        for table in ["objects", "edges", "types", "roots"]:
            self.assert_refused("heap", "query", target.pid, f"SELECT * FROM {table}")
        for name in ["out.pprof", "out.heapsnapshot", "out.dot"]:
            self.assert_refused("heap", "export", target.pid, "-o", target.folder / name)

    def test_contents(self):
        self.capture()
        fields = "SELECT contents(target) FROM objects('{}') JOIN edges ON source = address"
        self.assertEqual(self.rows(fields.format("Secret"))[0], [SECRET])
        self.assertEqual(self.rows(fields.format("Endless")), [[None]])
        self.assertEqual(self.one(f"SELECT count(*) FROM objects('ARR_WORDS') "
                                  f"WHERE contents(address) = CAST('{SECRET}' AS BLOB)"), 1)
        self.assertEqual(self.rows("SELECT preview(0), path(NULL), contents('x'), 0.5, 1e999"),
                         [[None, None, None, 0.5, "Inf"]])

    def test_a_session_outlives_mistakes_and_touches_no_file(self):
        self.capture()
        done = self.session("""CREATE VIEW shop AS SELECT name, ';' AS mark -- a comment;
            FROM objects('Shop'); SELEC; DELETE FROM objects; ATTACH 'other' AS other; VACUUM INTO 'other';
            PRAGMA temp_store_directory = '.'; SELECT load_extension('other');
            SELECT * FROM shop""")
        self.assertEqual(done.stdout, "name       mark\nMain.Shop  ;\n")
        self.assertEqual((done.returncode, len(done.stderr.splitlines())), (product.USAGE, 6), done.stderr)
        self.assertFalse((self.folder / "other").exists())

    def test_limits(self):
        self.capture()
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
        answer = product.ask("query", self.pid, endless.format("i"), "--limit", 2)
        self.assertEqual((answer["rows"], answer["truncated"]), ([[1], [2]], True))
        self.assertFalse(product.ask("query", self.pid, "VALUES (1), (2)", "--limit", 2)["truncated"])
        self.assert_refused("stopped after", "query", self.heap, endless.format("max(i)"),
                            "--max-time", "50ms")
        self.assert_refused("outgrown memory", "query", self.heap, endless.format("zeroblob(1000000)"),
                            "--max-memory", "50MB")
        self.assert_refused("outgrown memory", "query", self.heap, "--max-memory", "50MB",
                            endless.format("length(group_concat(printf('%1000d', i)))"))

    def test_mistakes_are_found_before_the_target_is_opened(self):
        self.assert_refused("tables are objects", "query", "no-such-target", "SELECT * FROM object",
                            status=product.USAGE)
        self.assert_refused("standard input", "query", "-", status=product.USAGE)
