"""Input as people type and save it, and the target's text in every output."""

import gzip
import json
import re
import subprocess
import unicodedata
from xml.etree import ElementTree

from tests.e2e.worldly import ESCAPED_NAME, SECRET, WorldlyCase
from tests.harness import consumers, product
from tests.harness.process import PATIENCE

COUNTS = {"Main.Größe": 900, "Main.Ärger": 800, "Main.Д注文明細書": 700, "Main.Face": 600, "Main.:→": 500}
SCRIPT = "-- Größen\nSELECT count(*) AS n\nFROM objects\nWHERE name = 'Main.Größe';\nSELECT 'Ärger' AS t\n"


def columns(text):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)


class Typed(WorldlyCase):
    def count(self, what):
        return product.ask("why", self.heap, what)["matches"]["objects"]

    def rows(self, sql):
        return product.ask("query", self.heap, sql)["rows"]

    def script(self, text, *options):
        return subprocess.run(product.command("query", self.heap, *options), input=text, capture_output=True,
                              timeout=PATIENCE)

    def test_names_in_any_script(self):
        for name, count in COUNTS.items():
            self.assertEqual(self.count(name), count)
            self.assertEqual(self.rows(f"SELECT count(*) FROM objects WHERE name = '{name}'"), [[count]])
        for what, count in {"ärger": 800, " GRÖßE\r\n": 900, "Gr??e": 900, "[ÄÖ]rger": 800, "д注文明細書": 700,
                            "*注文*": 700, "(:→)": 500, "face": 600}.items():
            self.assertEqual(self.count(what), count, what)
        self.assert_refused("nearest names are Main.Größe", "why", self.heap, "Gröse", status=product.USAGE)
        self.assert_refused("give an address", "why", self.heap, " ", status=product.USAGE)

    def test_columns_line_up_on_a_terminal(self):
        table = product.run("query", self.heap, "SELECT name, '|' FROM types WHERE module = 'Main'").stdout
        lines = table.splitlines()[1:]
        self.assertEqual(len({columns(line) for line in lines if "\\x" not in line}), 1, lines)
        self.assertIn("注文", "".join(lines))

    def test_addresses(self):
        (address,), = self.rows("SELECT address FROM objects('Note')")
        number = int(address, 16)
        for typed in [f"0X{number:X}", f"{number:x}", f"{number + 3:#x}", f"{number + 7:X}",
                      f" {number:#018x}\r"]:
            self.assertEqual(product.ask("why", self.heap, typed)["paths"][0]["steps"][-1]["address"],
                             address)
            self.assertEqual(product.column(product.census(self.heap, "--root", typed),
                                            "objects")["Main.Note"], 1)
            sql = f"""SELECT address, preview('{typed}') = preview(address),
                      path({number + 1}) = path(address) FROM objects('{typed}')"""
            self.assertEqual(self.rows(sql), [[address, 1, 1]], typed)
        self.assert_refused("one moment", "diff", self.heap, self.heap, "--root", address,
                            status=product.USAGE)

    def test_sql_as_editors_save_it(self):
        for text in [SCRIPT, SCRIPT.replace("\n", "\r\n"), "\ufeff" + SCRIPT,
                     "\n\n" + SCRIPT.replace("\n", "\n \t\n") + "\n",
                     "\ufeff" + SCRIPT.rstrip().replace("\n", "\r\n") + ";"]:
            done = self.script(text.encode())
            self.assertEqual((done.returncode, done.stdout.decode().split()), (0, ["n", "900", "t", "Ärger"]),
                             text)
            self.assertEqual(product.run("query", self.heap, text).stdout, done.stdout.decode())
        unclear = [SCRIPT.encode(name) for name in ["utf-16", "utf-16-be", "latin-1"]]
        for data in [*unclear, SCRIPT.replace("\n", "\r").encode()]:
            done = self.script(data)
            self.assertEqual((done.returncode, done.stdout), (product.USAGE, b""), data)
            self.assertRegex(done.stderr.decode(), "save it")
        self.assert_refused("straight quotes", "query", self.heap, "SELECT ‘Order’", status=product.USAGE)

    def test_a_statement_of_many_lines(self):
        rows = ",\n".join(f"({n})" for n in range(100_000))
        text = f"CREATE TABLE t AS VALUES {rows}; SELECT count(*), length('{';' * 10**6}') AS n FROM t"
        done = self.script(text.encode())
        self.assertEqual(done.stdout.split()[-2:], [b"100000", b"1000000"], done.stderr)

    def test_symbol_maps_as_editors_save_them(self):
        (info,), = self.rows("SELECT info FROM types WHERE role = 'thunk' ORDER BY info LIMIT 1")
        text, path = f"1000 8 other\n{int(info, 16):x} 8 größe_info\n", self.folder / "sým bols.map"
        for variant in [text, text.replace("\n", "\r\n"), "\ufeff" + text, text.replace("\n", "\n\n"),
                        text.rstrip(),
                        text.replace(" ", "\t"), text.replace(f"{int(info, 16):x}", f"0X{int(info, 16):X}")]:
            path.write_bytes(variant.encode())
            self.assertIn("größe", product.run("census", self.heap, "--limit", 0, "--symbols", path).stdout,
                          variant)
        path.write_bytes(text.encode("utf-16"))
        self.assert_refused("UTF-16", "census", self.heap, "--symbols", path)

    def test_paths_with_spaces_and_accents(self):
        self.assertEqual(product.census(self.heap, "--exe", self.program)["target"]["program"],
                         self.program.name)
        self.assertEqual(product.census(self.program.name)["target"]["program"], self.program.name)
        command = re.search("heapwright (.*)", product.run(self.heap).stdout)[1]
        subprocess.run(["sh", "-c", f'"$0" {command}', product.BINARY], check=True, capture_output=True,
                       timeout=PATIENCE)

    def test_sizes_counts_and_times(self):
        sizes = {"500MB": 5 * 10**8, "1.5 GiB": 3 << 29, "2g": 2 << 30, " 64 Mi ": 64 << 20,
                 "1,048,576": 1 << 20,
                 "9,000,000 bytes": 9 * 10**6, "1e9": 10**9, ".5gb": 5 * 10**8}
        counts = {"1,000": 1000, "2_000_000": 2 * 10**6, "10k": 10**4, "1.1M": 1_100_000, " 1e3": 1000}
        for (size, in_bytes), (count, number) in zip(sizes.items(), [*counts.items()] * 2):
            checks = product.ask("check", self.heap, "--max-live", size, "--max-count",
                                 f"Face={count}")["checks"]
            self.assertEqual([check["limit"] for check in checks], [in_bytes, number])
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
        for time in ["20ms", "0.02", "20000 µs", "0m 0.02 sec", "0d0h0s20ms"]:
            self.assert_refused(r"after 0\.02 s", "query", self.heap, endless, "--max-time", time)
        for option, unclear in {"--max-memory": ["1,5G", "1,500 MB", "5 potatoes", "1G2M", "1e99", "", "nan",
                                                 "0x10"],
                                "--limit": ["1.000", "1,00", "-1", "1 000"],
                                "--max-wait": ["1m30", "1s1m", "1,500s", "1:30"]}.items():
            for text in unclear:
                self.assert_refused(f"{option} takes", "census", self.heap, option, text,
                                    status=product.USAGE)


class Escaped(WorldlyCase):
    def assert_is_text(self, data, what):
        """It is UTF-8, and has nothing that moves the cursor or reorders a line."""
        letters = set(data.decode()) - set("\n\t")
        self.assertEqual([each for each in letters if unicodedata.category(each) in ("Cc", "Cf", "Cn")], [],
                         what)

    def output(self, *arguments):
        done = subprocess.run(product.command(*arguments), stdin=subprocess.DEVNULL, capture_output=True,
                              timeout=PATIENCE)
        self.assertEqual(done.returncode, product.DONE, done.stderr)
        self.assert_is_text(done.stdout + done.stderr, arguments)
        return done.stdout.decode()

    def test_answers_are_text_and_hold_values_only_where_they_may(self):
        self.heap = self.heap.rename(self.folder / "\x1b[2J\udcff")
        self.assertIn(ESCAPED_NAME, self.output("census", self.heap))
        self.assertIn(r"\x1b[2J", self.output("threads", self.heap))
        for name, arguments in (self.questions() | self.questions_with_values()).items():
            with self.subTest(name):
                text = self.output(*arguments)
                answer = "".join(strings_in(json.loads(self.output(*arguments, "--json"))))
                self.assert_is_text(answer.encode(), name)
                self.assertEqual([SECRET in text, SECRET in answer],
                                 [name in self.questions_with_values()] * 2)

    def test_files_are_text_and_hold_no_values(self):
        path = self.folder / "öut put"
        for name, arguments in self.writers().items():
            if arguments[0] == "snapshot":
                continue
            with self.subTest(name):
                self.output(*arguments, "-o", path)
                data = path.read_bytes()
                if "pprof" in name:
                    data = gzip.decompress(data)
                    self.assertNotIn(b"\x1b[2J", data)
                else:
                    self.assert_is_text(data, name)
                self.assertNotIn(SECRET.encode(), data)
                if "html" in name:
                    self.assertEqual(data.count(b"</script>"), data.count(b"<script"))
                if not name.startswith("profile"):
                    self.assertEqual([each for each in COUNTS if each.encode() not in data], [])

    def test_graphviz_shows_each_name_as_it_is(self):
        self.output("export", self.heap, "-o", self.folder / "types.dot")
        picture = ElementTree.fromstring(consumers.graphviz(self.folder / "types.dot", "svg"))
        self.assertLessEqual({*COUNTS, ESCAPED_NAME}, {text.rstrip("!") for text in picture.itertext()})
