"""The explorer: its server, its answers about single objects, and its page in a browser."""

import collections
import http.client
import json
import re
import select
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from urllib.parse import quote

from tests.harness import build, product
from tests.harness.browser import DOWN, ENTER, LEFT, RIGHT, Browser
from tests.harness.case import QUICK, Case
from tests.harness.explorer import Explorer
from tests.harness.process import PATIENCE, Target

# Debian's keeps no thread labels.
TOOLCHAIN = build.SYSTEM_GHC if QUICK else "9.12.1"
SESSIONS = 20_000
ENDLESS = "SELECT count(*) FROM objects a, objects b"
SECRET = "planted-secret"
MARKUP = "</script><img src=x onerror=alert(1)><!--"
PLAIN_NAME, MARKUP_NAME = b"ConstructorWhoseNameBecomesMarkup", b'</script><img src=x onerror="f()>'


def program(folder):
    """Explored.hs, with a constructor that no compiler would accept."""
    path = Path(shutil.copy(build.haskell("Explored", "-threaded", toolchain=TOOLCHAIN), folder))
    path.write_bytes(path.read_bytes().replace(b"Main." + PLAIN_NAME, b"Main." + MARKUP_NAME))
    return path


class Explored(Case):
    """One capture of a program that has added sessions since its baseline."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.snapshot, baseline = cls.folder / "new", cls.folder / "old"
        with Target(program(cls.folder)) as target:
            for path in (baseline, cls.snapshot):
                target.expect("ready")
                product.run("snapshot", target.pid, "-o", path)
                target.send()
        cls.explorer = cls.enterClassContext(Explorer(cls.snapshot, "--baseline", baseline))


class Server(Explored):
    def rows(self, question, what):
        rows = []
        while len(rows) < (page := self.explorer.ask(question, what, len(rows)))["count"]:
            rows += page["rows"]
        return rows

    def test_only_the_token_and_a_loopback_name_get_in(self):
        request, prefix = self.explorer.request, self.explorer.prefix
        self.assertRegex(self.explorer.url, r"^http://127\.0\.0\.1:\d+/[0-9a-f]{32}/$")
        for host in ("127.0.0.1", "localhost:8000"):
            self.assertEqual(request(prefix, Host=host)[0], 200)
        wrong = prefix[:-2] + ("0" if prefix[-2] != "0" else "1") + "/"
        refusals = [request(path) for path in ("/", "/census", prefix[:-1], wrong, wrong + "census")]
        refusals += [request(prefix, Host=host) for host in ("site.invalid", "localhost.site.invalid", "")]
        own = f"http://127.0.0.1:{self.explorer.port}"
        self.assertEqual(request(prefix, Origin=own)[0], 200)
        refusals += [request(prefix, Origin=origin) for origin in ("null", "http://site.invalid", own + "0")]
        for status, body in refusals:
            self.assertEqual(status, 403)
            self.assertNotIn(b"Explored", body)
        self.assertGreaterEqual(request(prefix, "POST")[0], 400)

    def send(self, text):
        connection = self.enterContext(socket.create_connection(("127.0.0.1", self.explorer.port), PATIENCE))
        connection.sendall(text.encode())
        return connection

    def test_requests_are_bounded(self):
        line, host = f"GET {self.explorer.prefix} HTTP/1.1\r\n", "Host: localhost\r\n"
        for text in [line + "\r\n", line + host + "Content-Length: 9\r\n\r\n", "nonsense\r\n\r\n",
                     line + host + "Filler: " + "x" * (1 << 17)]:
            self.assertRegex(self.send(text).recv(12), rb"HTTP/1.[01] 4\d\d", text[:80])
        self.send(line)
        self.assertEqual(self.explorer.request(self.explorer.prefix)[0], 200)

    def start_endless_statement(self):
        request = f"GET {self.explorer.prefix}sql?what={quote(ENDLESS)} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        connection = self.send(request)
        self.explorer.wait_for_work(0.05)
        return connection

    def test_a_statement_holds_nothing_up_and_can_be_stopped(self):
        self.explorer = self.enterContext(Explorer(self.snapshot))
        for question, what in [("stop", None), ("sql", "SELECT 1")]:
            statement = self.start_endless_statement()
            self.assertEqual(self.explorer.ask("matches", "Session")["count"], 2 * SESSIONS)
            self.assertTrue(self.explorer.ask("retained")["rows"])
            self.assertEqual(select.select([statement], [], [], 0)[0], [])
            self.assertNotIn("error", self.explorer.ask(question, what))
            reply = http.client.HTTPResponse(statement)
            reply.begin()
            self.assertIn("interrupted", json.load(reply)["error"])
        self.start_endless_statement().close()
        self.start_endless_statement().sendall(b"more")
        self.explorer.process.send_signal(signal.SIGINT)
        self.assertEqual(self.explorer.process.wait(PATIENCE), product.DONE)

    def test_it_listens_on_loopback_alone(self):
        sockets = [line.split() for name in ("tcp", "tcp6") if (table := Path("/proc/net", name)).exists()
                   for line in table.read_text().splitlines()]
        port = f":{self.explorer.port:04X}"
        listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(port)]
        self.assertEqual(listening, ["0100007F" + port])

    def test_each_run_has_its_own_token_and_ends_on_an_interrupt(self):
        with Target(*product.command("explore", self.snapshot, "--json")) as other:
            self.assertNotIn(self.explorer.prefix, json.loads(other.read_line())["url"])
            other.process.send_signal(signal.SIGINT)
            self.assertEqual(other.process.wait(PATIENCE), product.DONE)

    def test_mistakes_get_one_line(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            self.assert_refused("in use", "explore", self.snapshot, "--port", taken.getsockname()[1],
                                status=product.USAGE)
        self.assert_refused("65535", "explore", self.snapshot, "--port", 70000, status=product.USAGE)
        mistakes = [("fields", "0x10", "not an address"), ("fields", "Session", "not one object"),
                    ("paths", "Sesion", "Main.Session"), ("value", None, "needs"),
                    ("nothing", b"\xff", "no question"), ("matches", b"\xff\n", "nothing alive")]
        for question, what, reason in mistakes:
            self.assertIn(reason, self.explorer.ask(question, what)["error"])
        self.assertEqual(self.explorer.ask("matches", "Session", 2**64 - 1)["rows"], [])

    def test_relations_agree_with_each_other_and_with_retained(self):
        top = self.rows("dominated", None)
        self.assertEqual(sum(row["retained"] for row in top),
                         product.ask("census", self.snapshot)["total"]["bytes"])
        largest = self.explorer.ask("matches", "Map")["rows"][0]
        self.assertEqual(largest["retained"],
                         product.ask("retained", self.snapshot, largest["address"])["retained"])
        for row in [largest, *top[:30], *self.rows("matches", "TSO"), *self.rows("matches", "STACK")]:
            address, children = row["address"], self.rows("dominated", row["address"])
            self.assertEqual(row["retained"], row["bytes"] + sum(child["retained"] for child in children))
            self.assertLessEqual({child["dominator"] for child in children}, {address})
            held = collections.Counter(field["address"] for field in self.rows("fields", address)
                                       if "name" in field)
            for field, times in held.items():
                referrers = [each["address"] for each in self.rows("referrers", field)]
                self.assertEqual(referrers.count(address), times)

    def test_pages_hold_the_largest_in_order(self):
        with Explorer(self.snapshot, "--limit", 0) as whole:
            everything = whole.ask("matches", "Main.Session")["rows"]
        self.assertEqual(len({row["address"] for row in everything}), 2 * SESSIONS)
        self.assertEqual(everything,
                         sorted(everything, key=lambda row: (-row["retained"], int(row["address"], 16))))
        for offset in (0, 25, 30_000, 2 * SESSIONS - 3):
            self.assertEqual(self.explorer.ask("matches", "Main.Session", offset)["rows"],
                             everything[offset:offset + 25])

    def test_paths_are_those_of_why_however_long(self):
        longest = [self.explorer.ask("paths", what)["paths"][0]["steps"] for what in ("Odd", "Plain")]
        self.assertGreater(min(sum(step["repeat"] for step in steps) for steps in longest), 20_000)
        ends = [steps[-1]["address"] for steps in longest]
        for what in ["Session", "Odd", "Even", "Plain", "MVAR", *ends]:
            self.assertEqual(self.explorer.ask("paths", what)["paths"],
                             product.ask("why", self.snapshot, what, "--limit", 8)["paths"], what)


class Report(Case):
    def test_it_is_small_and_holds_values_only_on_request(self):
        # Each label is listed twice, and each of its 250 characters takes six bytes in the page.
        target = self.start_ready(build.haskell("Explored", "-threaded", toolchain=TOOLCHAIN), "3072")
        for options in ([], ["--with-values"]):
            path = target.folder / f"report{len(options)}.html"
            product.run("export", target.pid, "-o", path, *options)
            self.assertLess(path.stat().st_size, 5_000_000)
            self.assertEqual(SECRET in path.read_text(), bool(options))
            answers = json.loads(re.findall(r'id="answers">([^<]*)</script>', path.read_text())[0])
            threads = {name: answer for name, _, answer in answers}["threads"]
            self.assertGreater(threads["total"], 3072)
            if not QUICK:
                self.assertIn(len(threads["groups"]), range(1, 100), "groups were dropped to make room")
                self.assertGreater(len(threads["groups"]) + threads["omitted_groups"], 100)


class Page(Explored):
    """Starting a browser costs more than all the rest, so one test makes every visit."""

    def test_in_a_browser(self):
        self.browser = self.enterContext(Browser())
        for visit in [name for name in vars(Page) if name.startswith("check_")]:
            with self.subTest(visit):
                self.visit("overview")
                getattr(self, visit)()
                self.assertEqual(self.browser.errors(), [])
                self.assertEqual(self.browser.texts(".failure, img"), [])
                loaded = self.browser.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
                self.assertEqual([url for url in loaded if not url.startswith(self.explorer.url)], [])

    def visit(self, view):
        self.browser.open(f"{self.explorer.url}#/{view}")

    def shown(self):
        return "".join(self.browser.texts("main"))

    def check_the_report(self):
        path = self.folder / "report.html"
        product.run("export", self.snapshot, "-o", path)
        self.browser.open(path.as_uri())
        self.browser.click(".row a", "Session")
        self.assertRegex(self.browser.texts(".path")[0], "Main.Service.*Main.Session")
        self.assertEqual(self.browser.texts(".tabs a"), ["Overview", "Retained", "Census", "Threads"])
        for key, text in zip("234", [f"{2 * SESSIONS:,} entries", MARKUP_NAME.decode(), "held by"]):
            self.browser.press(key)
            self.assertIn(text, self.shown())

    def check_clicks_lead_from_the_first_screen_to_the_leak(self):
        self.browser.click(".box b", "Map")
        self.assertIn(f"{2 * SESSIONS:,} entries", self.browser.texts(".box")[0])
        self.browser.click(".row a", "Session")
        self.assertIn(f'Session "{SECRET}', self.browser.texts("pre")[0])
        self.assertRegex(self.browser.texts(".path")[0],
                         "stable pointer.*Main.Service.*MUT_VAR.*Bin.*Main.Session")
        self.browser.click(".path a", "MUT_VAR")
        self.browser.click(".row a", "Main.Service")
        self.assertEqual(self.browser.texts("h1"), ["Main.Service"])

        before = self.shown()
        self.browser.open(self.browser.evaluate("location.href").replace("#", "?again#"))
        self.assertEqual(self.shown(), before)

    def check_the_keyboard_reaches_an_object_and_opens_its_fields(self):
        self.browser.press("3")
        self.browser.press("/main.sess")
        self.assertEqual(len(self.browser.texts(".row")), 1)
        self.browser.press(DOWN + ENTER)
        self.assertIn(f"{2 * SESSIONS:,} objects", self.browser.texts(".subject")[0])
        self.browser.press("4")
        self.browser.press("j" + RIGHT)
        self.browser.wait_for(".branch .branch .row", "Bin")
        self.browser.press(DOWN + LEFT + LEFT)
        self.assertEqual(self.browser.texts("[aria-expanded=true]"), [])

        def background():
            return self.browser.evaluate("getComputedStyle(document.body).backgroundColor")
        before = background()
        self.browser.press("t")
        self.assertNotEqual(background(), before)

    def check_the_census_sorts(self):
        self.visit("census")
        self.browser.click(".headings a", "objects")
        counts = [int(text.replace(",", "")) for text in self.browser.texts(".row > :nth-child(2)")]
        rows = product.ask("census", self.snapshot, "--limit", 0)["rows"]
        self.assertEqual(counts, sorted((row["objects"] for row in rows), reverse=True)[:100])

    def check_deadlocks_are_drawn(self):
        self.browser.click(".banner", "Deadlock")
        self.assertCountEqual(self.browser.texts(".arrow text"), ["waits for"] * 3 + ["held by"] * 2)
        self.browser.click(".drawing a", "thread" if QUICK else "payments")
        self.assertEqual(len(self.browser.texts(".card")), 1)

    def check_growth_since_the_baseline(self):
        self.browser.click(".tabs a", "Growth")
        row, = (text for text in self.browser.texts(".row") if text.startswith("Main.Session"))
        self.assertIn(f"+{SESSIONS:,}", row)

    def check_sql(self):
        self.browser.click(".tabs a", "SQL")
        for example in self.browser.texts("a.chip, a.table-name"):
            self.browser.click("a.chip, a.table-name", example)
            self.browser.wait_for("tr.row")
        self.browser.click(".tabs a", "SQL")
        self.browser.press("/SELECT count(*), 9007199254740993 FROM objects('Main.Session')")
        self.browser.click("button", "Run")
        self.browser.wait_for("td")
        self.assertEqual(self.browser.texts("td"), [f"{2 * SESSIONS:,}", "9007199254740993"])

    def check_a_statement_runs_on_behind_other_views(self):
        self.visit(f"sql?run={quote(ENDLESS)}")
        self.browser.click(".tabs a", "Objects")
        self.browser.evaluate("history.back()")
        self.browser.click("button", "Stop")
        self.browser.wait_for(".failure", "interrupted")
        self.visit("overview")

    def check_going_back_finds_a_view_as_it_was_left(self):
        self.visit("type?what=Sesion")
        self.browser.click(".failure a", "Main.Session")
        self.browser.click(".twisty")
        self.browser.wait_for(".branch .branch .row")
        self.browser.evaluate("scrollTo(0, 50)")
        self.browser.press("1")
        self.browser.evaluate("history.back()")
        self.browser.wait_for("[aria-expanded=true]")
        self.assertEqual(self.browser.evaluate("scrollY"), 50)

    def check_markup_stays_text(self):
        self.visit("threads")
        self.assertTrue(QUICK or MARKUP in self.shown())
        self.visit("census?find=onerror")
        self.browser.click(".row a", MARKUP_NAME.decode())
        self.browser.click(".branch a", MARKUP_NAME.decode())
        self.assertIn(MARKUP_NAME.decode(), self.browser.texts("h1")[0])
        self.assertIn(MARKUP, self.browser.texts("pre")[0])
