"""retained, why and the first screen, on the known structures of tests/programs/Holders.hs."""

import re
import shlex

from tests.harness import build, product
from tests.harness.case import Case, for_each

CELL = 16
ORDERS, JOBS, EVENTS, COMMON, CACHED = 50_000, 100_000, 20_000, 40_000, 30_000
# A node of the map, its boxed key and its Order.
ENTRY = 48 + 16 + 24
BIN = "Data.Map.Internal.Bin"


def walk(rows):
    for row in rows:
        yield row
        yield from walk(row["children"])


def names(steps):
    return [(step["name"], step["repeat"]) for step in steps]


class HoldersCase(Case):
    def setUp(self):
        self.pid = self.start_ready(build.haskell("Holders")).pid


class Retained(HoldersCase):
    def rows(self, *what):
        return product.ask("retained", self.pid, *what, "--limit", 0)["rows"]

    def only(self, name, rows):
        found = [row for row in walk(rows) if row["name"] == name]
        self.assertEqual(len(found), 1, f"rows named {name}")
        return found[0]

    def holder_of(self, name):
        return next(top for top in self.rows() if any(row["name"] == name for row in walk([top])))

    def test_map_is_one_row(self):
        shop = self.only("Main.Shop", self.rows())
        self.assertEqual(shop["retained"], CELL + ORDERS * ENTRY)
        spine = self.only(BIN, shop["children"])
        self.assertEqual((spine["objects"], spine["heads"], spine["bytes"], spine["retained"]),
                         (ORDERS, 1, ORDERS * 48, ORDERS * ENTRY))
        orders = self.only("Main.Order", spine["children"])
        self.assertEqual((orders["objects"], orders["retained"]), (ORDERS, ORDERS * 24))

    def test_list_is_one_row(self):
        jobs = self.only("Main.Job", self.rows())
        self.assertEqual((jobs["objects"], jobs["heads"], jobs["retained"]), (JOBS, 1, (JOBS + 1) * CELL))
        self.assertEqual([row["name"] for row in jobs["children"]], ["Main.Needle"])

    def test_siblings_are_grouped(self):
        sessions = self.only("Main.Session", self.rows())
        self.assertEqual((sessions["heads"], sessions["retained"]), (3, 3 * (EVENTS + 1) * CELL))
        events = self.only("Main.Event", sessions["children"])
        self.assertEqual((events["heads"], events["objects"]), (3, 3 * EVENTS))

    def test_shared_structure_belongs_to_neither_owner(self):
        rows = self.rows()
        self.assertEqual(self.only("Main.LeftOwner", rows)["retained"], CELL)
        self.assertEqual(self.only("Main.RightOwner", rows)["retained"], CELL)
        self.assertEqual(self.only("Main.Common", rows)["retained"], COMMON * CELL)

    def test_holders_name_their_roots(self):
        expected = {"Main.Shop": "stable-pointer", "Main.Queue": "thread", "Main.Cached": "caf",
                    "Main.Common": "shared"}
        self.assertEqual({name: self.holder_of(name)["root"]["kind"] for name in expected}, expected)

    def test_rows_add_up_and_come_largest_first(self):
        for row in walk(self.rows()):
            sizes = [child["retained"] for child in row["children"]]
            self.assertEqual(sizes, sorted(sizes, reverse=True))
            self.assertGreaterEqual(row["retained"], row["bytes"] + sum(sizes), row["name"])

    def test_selection_by_name_and_by_address(self):
        [server] = self.rows("Server")
        self.assertEqual((server["name"], server["retained"]), ("Main.Server", 32 + 3 * (EVENTS + 1) * CELL))
        self.assertEqual(self.rows(server["address"]), [server])

    def test_text_has_no_staircase(self):
        text = product.run("retained", self.pid).stdout
        self.assertEqual(len(re.findall(r"\b(Bin|Map)\b", text)), 1, text)
        self.assertIn("Map, 50,000 entries", text)
        self.assertEqual(len(re.findall(r"\bJob\b", text)), 1, text)


class Why(HoldersCase):
    def only_path(self, what):
        paths = product.ask("why", self.pid, what, "--limit", 0)["paths"]
        self.assertEqual(len(paths), 1, paths)
        return paths[0]

    def test_repeats_are_folded(self):
        path = self.only_path("Needle")
        self.assertEqual(names(path["steps"][-3:]),
                         [("Main.Queue", 1), ("Main.Job", JOBS), ("Main.Needle", 1)])
        self.assertEqual(path["root"]["kind"], "thread")
        self.assertRegex(path["steps"][0]["name"], r"^thread \d+")

    def test_paths_are_merged_over_all_matches(self):
        path = self.only_path("Main.Order")
        self.assertEqual((path["objects"], path["bytes"]), (ORDERS, ORDERS * 24))
        self.assertEqual([step["name"] for step in path["steps"][1:]], ["Main.Shop", BIN, "Main.Order"])
        self.assertRegex(path["steps"][0]["name"], r"^stable pointer \d+")

    def test_the_path_is_the_shortest(self):
        self.assertEqual(names(self.only_path("Prize")["steps"][1:]), [("Main.Detour", 3), ("Main.Prize", 1)])

    def test_caf_is_named(self):
        path = self.only_path("Cached")
        self.assertEqual((path["root"]["kind"], path["objects"]), ("caf", CACHED))
        self.assertRegex(path["steps"][0]["name"], "^CAF ")

    def test_glob_and_kind(self):
        for what, rows, name in ("Main.Ev*", [], "Main.Event"), ("MVAR", ["--by", "kind"], "MVAR"):
            paths = product.ask("why", self.pid, what, "--limit", 0)["paths"]
            self.assertEqual(sum(path["objects"] for path in paths),
                             product.column(product.census(self.pid, *rows), "objects")[name])

    def test_misspelt_name_gets_the_nearest(self):
        done = product.run("why", self.pid, "Neddle", status=[product.USAGE, product.UNREADABLE])
        self.assertIn("Needle", done.stderr)

    def test_text_is_short(self):
        text = product.run("why", self.pid, "Needle").stdout
        self.assertRegex(text, r"(?s)thread \d+.*Queue.*Job.*Needle")
        self.assertLess(len(text.splitlines()), 20)


class Census(HoldersCase):
    def test_largest_rows_come_first_and_limit_cuts_only_rows(self):
        census = product.ask("census", self.pid, "--limit", 2)
        self.assertEqual([(row["name"], row["objects"]) for row in census["rows"]],
                         [(BIN, ORDERS), ("Main.Job", JOBS)])
        self.assertRegex(census["rows"][0]["package"], "^containers")
        self.assertEqual(census["total"], product.census(self.pid)["total"])

    def test_result_describes_its_target(self):
        census = product.census(self.pid)
        self.assertEqual(census["schema"], 1)
        self.assertGreaterEqual(census["target"].pop("pause_ms"), 0)
        wanted = {"runtime": "ghc", "version": build.ghc_version(), "complete": True, "state": "idle"}
        self.assertEqual({key: census["target"][key] for key in wanted}, wanted)

    @for_each({"overview": [], "census": ["census"], "retained": ["retained"], "why": ["why", "Secret"]})
    def test_text_holds_no_values_or_escapes(self, words):
        done = product.run(*words[:1], self.pid, *words[1:])
        self.assertIn("Main.", done.stdout)
        self.assertNotRegex(done.stdout, "hunter|\x1b")
        self.assertEqual(done.stderr, "")


class FirstScreen(Case):
    def setUp(self):
        self.pid = self.start_ready(build.haskell("Holders", "-threaded"), "+RTS", "-N2", "-A3m").pid

    def test_text(self):
        text = product.run(self.pid).stdout
        self.assert_fits_a_screen(text)
        for wanted in build.ghc_version(), "-N2", "-A3m", "collections", "Bin", "Job":
            self.assertIn(wanted, text)
        self.assertRegex(text.splitlines()[-1], f"heapwright \\w+ {self.pid}")

    def test_suggested_commands_work(self):
        suggestions = re.findall(rf"heapwright (\w+ {self.pid}(?: \S+)*)", product.run(self.pid).stdout)
        self.assertGreaterEqual(len(suggestions), 2)
        for suggestion in suggestions:
            product.run(*shlex.split(suggestion))

    def test_json(self):
        overview = product.ask(self.pid)
        self.assertEqual(overview["census"][0]["name"], BIN)
        self.assertEqual(overview["holders"][0]["retained"], CELL + ORDERS * ENTRY)
        self.assertEqual(len(overview["collections"]), 2)
        # The main thread, the one with the queue, a timer manager and an I/O manager a capability.
        self.assertEqual(overview["threads"]["total"], 5)
        self.assertEqual({key for setting in overview["settings"] for key in setting}, {"name", "value"})
