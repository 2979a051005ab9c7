"""Names from each source, on tests/programs/Named.hs, whose closures are told apart by their counts."""

import ctypes
import ctypes.util
import os
import random
import re
import shutil
import struct
import tempfile
from pathlib import Path

from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, Case, for_each

SOURCE = (build.PROGRAMS / "Named.hs").read_text().splitlines()
PRICES, DISCOUNTS, OPERATORS, APPLIED = 3000, 4000, 5000, 700
CLOSURES = {PRICES: ("THUNK", "priceOf", "the price"), DISCOUNTS: ("FUN", "discounter", "the discount"),
            OPERATORS: ("THUNK", "<+>", "the operator")}
PROVENANCE = "-finfo-table-map"


def toolchains(*names):
    return {name: name for name in names if name in TOOLCHAINS}


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE, 1) if line.endswith(f"-- {comment}"))


def code_rows(census):
    return {row["objects"]: row for row in census["rows"] if row["name"].startswith(("THUNK ", "FUN "))}


def symbols_of(program):
    return {name: int(address, 16) for address, name in
            re.findall(r"^(\w+) \w (\S+)$", build.output_of("nm", program), re.M)}


class NamesCase(Case):
    def scratch(self):
        folder = Path(tempfile.mkdtemp(prefix="heapwright-"))
        self.addCleanup(shutil.rmtree, folder)
        return folder

    def stripped(self, program):
        copy = self.scratch() / program.name
        build.output_of("strip", "-o", copy, program)
        return copy

    def assert_has_lines(self, pid, **options):
        census = product.census(pid, **options)
        for count, (kind, binding, comment) in CLOSURES.items():
            self.assertEqual(code_rows(census)[count]["name"],
                             f"{kind} Main.{binding} (Named.hs:{line_of(comment)})")
        text = product.run("why", pid, "Item", **options).stdout
        self.assertIn(f"CAF Main.catalogue (Named.hs:{line_of('the catalogue')})", text)
        self.assertNotIn("Build with", text)


class Provenance(NamesCase):
    @for_each(toolchains("9.2.8", "9.6.7", "9.8.4", "9.10.2", "9.12.1"))
    def test_agrees_with_the_program(self, toolchain):
        program = self.stripped(build.haskell("Named", PROVENANCE, toolchain=toolchain))
        pid, snapshot = self.start_ready(program).pid, self.scratch() / "snapshot"
        product.run("snapshot", pid, "-o", snapshot)
        for target in pid, snapshot:
            self.assert_has_lines(target)
        # Asking makes the runtime take its list of tables apart.
        target = self.start(program, "ask")
        answers = [target.read_line().split("\t") for _ in CLOSURES]
        target.expect("ready")
        rows = code_rows(product.census(target.pid))
        sources = product.column(product.census(target.pid, "--by", "source"), "objects")
        for count, label, value_type, module, source in answers:
            row = rows[int(count)]
            self.assertEqual((row["name"].split()[1], row["type"], row["source"], row["package"]),
                             (f"{module}.{label}", value_type, source, "main"))
            self.assertEqual(sources[source], int(count))
            self.assertEqual(product.ask("why", target.pid, source)["matches"]["objects"], int(count))

    @for_each(toolchains("9.8.4", "9.12.1"))
    def test_compressed(self, toolchain):
        """No runtime at hand can unpack tables, so Main's are compressed after the program has started."""
        program = build.haskell("Named", PROVENANCE, toolchain=toolchain)
        node = symbols_of(program)["Main_ipe_buf"]
        flag, entries, strings = node + 8, node + 32, node + 48
        zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
        pid = self.start_ready(program).pid
        with open(f"/proc/{pid}/mem", "r+b", buffering=0) as file:
            memory = file.fileno()
            for field in entries, strings:
                start, size = struct.unpack("<QQ", os.pread(memory, 16, field))
                frame = ctypes.create_string_buffer(size)
                self.assertGreater(zstd.ZSTD_compress(frame, size, os.pread(memory, size, start), size, 3), 0)
                os.pwrite(memory, frame.raw, start)
            os.pwrite(memory, struct.pack("<Q", 1), flag)
            self.assert_has_lines(pid)
            # After a look-up, the node points into memory that is not copied.
            for field, word in (flag, 0), (entries, 0x7E00_0000_0000), (strings, 0x7E00_0001_0000):
                os.pwrite(memory, struct.pack("<Q", word), field)
            self.assert_has_lines(pid)


class Dwarf(NamesCase):
    def split(self):
        """A stripped program with a debug link, and its debug file."""
        whole = build.haskell("Named", "-g")
        program = self.stripped(whole)
        debug = program.with_suffix(".debug")
        build.output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", whole, debug)
        build.output_of("objcopy", f"--add-gnu-debuglink={debug}", program)
        return program, debug

    @for_each(toolchains(build.SYSTEM_GHC, "9.12.1"))
    def test_in_the_executable(self, toolchain):
        self.assert_has_lines(self.start_ready(build.haskell("Named", "-g", toolchain=toolchain)).pid)

    def test_by_debug_link(self):
        self.assert_has_lines(self.start_ready(self.split()[0]).pid)

    def test_snapshot_needs_neither_file(self):
        program, debug = self.split()
        snapshot = self.scratch() / "snapshot"
        product.run("snapshot", self.start_ready(program).pid, "-o", snapshot)
        program.unlink()
        debug.unlink()
        self.assert_has_lines(snapshot)

    def test_by_debuginfod_only_if_asked(self):
        if not ctypes.util.find_library("debuginfod"):
            self.skipTest("libdebuginfod is not installed")
        program, debug = self.split()
        build_id = re.findall(r"Build ID: (\w+)", build.output_of("readelf", "-n", program))[0]
        store = self.scratch()
        os.renames(debug, store / "buildid" / build_id / "debuginfo")
        pid = self.start_ready(program).pid
        environment = {**os.environ, "DEBUGINFOD_URLS": "", "DEBUGINFOD_CACHE_PATH": str(store / "cache")}
        self.assertNotIn("Named.hs", product.run("census", pid, env=environment).stdout)
        self.assert_has_lines(pid, env={**environment, "DEBUGINFOD_URLS": store.as_uri()})

    @for_each({"of another build": "belongs to another build", "cut": "is damaged",
               "changed": "fails its checksum"})
    def test_wrong_file_is_passed_over(self, fault):
        program, debug = self.split()
        good = debug.read_bytes()
        debug.write_bytes({"belongs to another build": build.haskell("Named").read_bytes(),
                           "is damaged": good[:len(good) // 2],
                           "fails its checksum": good.replace(b"priceOf", b"PRICEOF")}[fault])
        text = product.run("census", self.start_ready(program).pid).stdout
        self.assertEqual(text.count(f"Named.debug {fault}"), 1, text)
        self.assertNotRegex(text, "(?i)Named.hs|priceOf")

    def test_scrambled_dwarf_leaves_the_figures(self):
        whole = build.haskell("Named", "-g")
        sections = [(int(start, 16), int(size, 16)) for start, size in re.findall(
            r"\.debug_\w+ +\w+ +\w+ (\w+) (\w+)", build.output_of("readelf", "-SW", whole))]
        program = Path(shutil.copy(whole, self.scratch()))
        chance = random.Random(1)
        for start, size in sections * 2:
            image = bytearray(whole.read_bytes())
            for _ in range(40):
                image[start + chance.randrange(size)] = chance.randrange(256)
            program.unlink()
            program.write_bytes(image)
            program.chmod(0o700)
            self.assertLessEqual(set(CLOSURES), set(code_rows(product.census(self.start_ready(program).pid))))

    def test_what(self):
        pid = self.start_ready(build.haskell("Named", "-g")).pid
        row, line = code_rows(product.census(pid))[PRICES], line_of("the price")
        for what in (f"Named.hs:{line}", f"Named.hs:{line - 1}-{line + 1}", row["source"], row["name"],
                     row["label"], "priceOf", "Main.priceOf", "THUNK *priceOf*"):
            self.assertEqual(product.ask("why", pid, what)["matches"]["objects"], PRICES, what)
        self.assertEqual(product.ask("why", pid, "(<+>)")["matches"]["objects"], OPERATORS)
        self.assert_refused("nearest names are Main.priceOf", "why", pid, "prizeOf", status=product.USAGE)
        for what in f"amed.hs:{line}", "Named.hs:1":
            self.assert_refused("nearest names are Named.hs:", "why", pid, what, status=product.USAGE)


class Profiled(NamesCase):
    def start_profiled(self, *flags):
        return self.start_ready(build.haskell("Named", "-prof", "-fprof-auto"), "+RTS", "-i0", *flags)

    def header_of(self, pid, what):
        address = product.ask("why", pid, what)["paths"][0]["steps"][-1]["address"]
        return product.run("show", pid, address, "--raw").stdout

    def test_descriptions_and_types(self):
        rows = code_rows(product.census(self.start_profiled().pid))
        self.assertRegex(rows[PRICES]["name"], r"^THUNK Main\.sat_s")
        self.assertEqual((rows[PRICES]["type"], rows[OPERATORS]["type"]), ("Integer", "Double"))

    def test_cost_centres_agree_with_the_profiler(self):
        target = self.start_profiled("-hc", "-L200")
        sample = (target.folder / "Named.hp").read_text().rpartition("BEGIN_SAMPLE")[2]
        bands = {name: int(size) for name, size in re.findall(r"^\(\d+\)(.*)\t(\d+)$", sample, re.M)}
        rows = {row["name"]: row for row in product.census(target.pid, "--by", "cost-centre")["rows"]}
        for ours, theirs in (("Main.CAF > Main.catalogue > Main.stock", "stock/catalogue/Main.CAF"),
                             ("Main.main > Main.many", "many/main")):
            # The profiler leaves out the two words that it adds to each object.
            self.assertEqual(rows[ours]["bytes"] - 16 * rows[ours]["objects"], bands[theirs])
        self.assertIn(f"Named.hs:{line_of('the catalogue')}:",
                      rows["Main.CAF > Main.catalogue > Main.stock"]["source"])
        self.assertRegex(self.header_of(target.pid, "Shelf"), r"index_table .*Main\.many")
        self.assert_refused("-hb", "census", target.pid, "--by", "era")

    def test_eras(self):
        target = self.start_profiled("-hb")
        eras = {child["name"]: [int(row["name"].split()[1]) for row in child["children"]]
                for child in product.census(target.pid, "--by", "constructor,era")["rows"]}
        # A census divides the making of these from that of all boxes.
        self.assertGreater(min(eras["Main.Item"]), max(eras["Main.Box"]))
        self.assertIn(f"made in era {eras['Main.Shelf'][0]}", self.header_of(target.pid, "Shelf"))

    def test_retainers(self):
        self.assertRegex(self.header_of(self.start_profiled("-hr").pid, "Item"), r"retained by \w")


class Symbols(NamesCase):
    def test_neighbours(self):
        pid = self.start_ready(build.haskell("Named")).pid
        for count, (kind, binding, _) in CLOSURES.items():
            self.assertRegex(code_rows(product.census(pid))[count]["name"],
                             rf"^{kind} Main @\w+ \(near (\$w)?{re.escape(binding)}\)$")
        self.assertEqual(product.ask("why", pid, "Item")["paths"][0]["steps"][0]["name"],
                         "CAF Main.catalogue")

    @for_each(toolchains("9.12.1"))
    def test_internal_symbols(self, toolchain):
        program = build.haskell("Bare", "-fexpose-internal-symbols", toolchain=toolchain)
        name = code_rows(product.census(self.start_ready(program).pid))[3000]["name"]
        self.assertRegex(name, r"^THUNK Main\.sat_s\w+")
        self.assertIn(name.split()[1].replace(".", "_"), "".join(symbols_of(program)))

    def test_map_file(self):
        program = build.haskell("Named")
        pid = self.start_ready(self.stripped(program)).pid
        start = symbols_of(program)["Main_catalogue_info"]
        path = self.scratch() / "map"
        path.write_bytes(f"\ufeff\r\n1 1 first\r\n\r\n0x{start:X}\t10 Shop_stockzq_info  ".encode())
        self.assertIn("CAF Shop.stock'", product.run("why", pid, "Item", "--symbols", path).stdout)
        for text in "1 1 fine\n12 name\n", "1 1 fine\n1 1 a\0b\n", "1 1 fine\n-1 1 name":
            path.write_text(text)
            self.assert_refused("line 2", "census", pid, "--symbols", path)


class Stripped(NamesCase):
    def test_runtime_objects(self):
        pid = self.start_ready(self.stripped(build.haskell("Named"))).pid
        counts = product.column(product.census(pid), "objects")
        self.assertEqual(counts["THUNK apply to 1 argument"], APPLIED)
        self.assertEqual(counts["PRIM MVAR_TSO_QUEUE"], 1)
        self.assertGreaterEqual(counts["THUNK_SELECTOR field 0"], 600)

    @for_each(toolchains(build.SYSTEM_GHC, "9.12.1"))
    def test_runtime_frames(self, toolchain):
        pid = self.start_ready(self.stripped(build.haskell("Named", "-g", toolchain=toolchain))).pid
        frames = {frame.get("name") for group in product.ask("threads", pid, "--limit", 0)["groups"]
                  for frame in group["frames"]}
        kinds = "update", "catchSTM", "orElse", "atomically", "mask", "unmask", "catch", "stop"
        self.assertLessEqual({f"{kind} frame" for kind in kinds} | {"apply frame (p)"}, frames)

    def test_guess_is_marked_and_advice_given_once(self):
        pid = self.start_ready(self.stripped(build.haskell("Named"))).pid
        rows = code_rows(product.census(pid))
        for count, (kind, _, _) in CLOSURES.items():
            self.assertRegex(rows[count]["name"], rf"^{kind} Main\? @\w+$")
        self.assertEqual(product.run("census", pid).stdout.count("Build with -g"), 1)
        for key, name in ("module", "Main"), ("package", "main"):
            row = next(row for row in product.census(pid, "--by", key)["rows"] if row["name"] == name)
            self.assertGreaterEqual(row["guessed_bytes"], sum(rows[count]["bytes"] for count in CLOSURES))
            self.assertLess(row["guessed_bytes"], row["bytes"])

    def test_module_without_constructors_and_a_moving_executable(self):
        program = self.stripped(build.haskell("Bare", "-dynamic", "-fPIE", "-pie"))
        first, second = (code_rows(product.census(self.start_ready(program).pid))[3000] for _ in range(2))
        self.assertRegex(first["name"], r"^THUNK Main\? @\w{3,5}$")
        self.assertEqual(first, second)


class Unicode(NamesCase):
    def program(self, *flags, toolchain=build.SYSTEM_GHC):
        return build.haskell("Unicode", "-main-is", "Ωμέγα.Büro", *flags, toolchain=toolchain)

    @for_each(toolchains(build.SYSTEM_GHC, "9.12.1"))
    def test_constructors(self, toolchain):
        flags = ["-g" if toolchain == build.SYSTEM_GHC else PROVENANCE]
        pid = self.start_ready(self.program(*flags, toolchain=toolchain)).pid
        counts = product.column(product.census(pid), "objects")
        self.assertEqual((counts["Ωμέγα.Büro.Größe"], counts["Ωμέγα.Büro.:⊕"]), (3000, 1))
        self.assertIn("Ωμέγα.Büro", product.column(product.census(pid, "--by", "module"), "objects"))
        for what in "Größe", "Ωμέγα.Büro.Größe", "Gr*e", "λογαριασμός":
            self.assertEqual(product.ask("why", pid, what)["matches"]["objects"], 3000, what)
        self.assertRegex(code_rows(product.census(pid))[3000]["name"],
                         r"^THUNK Ωμέγα\.Büro\.λογαριασμός \(Unicode\.hs:\d+\)$")
        self.assertRegex(product.run("show", pid, ":⊕").stdout, r"(?s)\[Größe .*:⊕\s+Έν")
        self.assert_refused("nearest names are Ωμέγα.Büro.Größe", "why", pid, "Grüße", status=product.USAGE)

    def test_symbols(self):
        pid = self.start_ready(self.program()).pid
        self.assertRegex(code_rows(product.census(pid))[3000]["name"],
                         r"^THUNK Ωμέγα\.Büro @\w+ \(near (\$w)?λογαριασμός\d*\)$")
        self.assertEqual(product.ask("why", pid, "Größe")["paths"][0]["steps"][0]["name"],
                         "CAF Ωμέγα.Büro.αρχείο")

    def test_stripped(self):
        pid = self.start_ready(self.stripped(self.program())).pid
        self.assertRegex(code_rows(product.census(pid))[3000]["name"], r"^THUNK Ωμέγα\.Büro\? @\w+$")


class Grouping(NamesCase):
    def setUp(self):
        self.pid = self.start_ready(build.haskell("Named")).pid

    def test_nested_rows_add_up(self):
        census = product.census(self.pid, "--by", " Kind, size,constructor")
        pending = [{**census["total"], "children": census["rows"]}]
        while pending:
            row = pending.pop()
            for key in ("objects", "bytes") if "children" in row else ():
                self.assertEqual(row[key], sum(child[key] for child in row["children"]))
            pending += row.get("children", [])
        self.assertEqual(census["total"], product.census(self.pid)["total"])

    def test_sizes(self):
        for row in product.census(self.pid, "--by", "size")["rows"]:
            bounds = [int(number) for number in re.findall(r"\d+", row["name"])]
            self.assertTrue(bounds[0] <= row["bytes"] / row["objects"] <= bounds[-1], row)

    def test_limit_counts_all_levels(self):
        census = product.ask("census", self.pid, "--by", "module,constructor", "--limit", 7)
        self.assertEqual(sum(1 + len(row["children"]) for row in census["rows"]), 7)

    def test_under(self):
        retained = product.ask("retained", self.pid, "Shelf")["retained"]
        for key in "constructor", "size":
            census = product.census(self.pid, "--under", "Shelf", "--by", key)
            self.assertEqual(sum(row["bytes"] for row in census["rows"]), retained)
            self.assertEqual(census["total"]["bytes"], retained)
        counts = product.column(product.census(self.pid, "--under", "Shelf"), "objects")
        self.assertEqual((counts["Main.Shelf"], counts["Main.Box"]), (1, sum(CLOSURES)))
        self.assertNotIn("Main.Item", counts)

    def test_fields(self):
        shelf = product.ask("retained", self.pid, "Shelf")["rows"][0]
        self.assertEqual({row["field"]: row["entries"] for row in shelf["children"]},
                         {0: PRICES, 1: DISCOUNTS, 2: OPERATORS})
        label = code_rows(product.census(self.pid))[OPERATORS]["label"]
        steps = product.ask("why", self.pid, label)["paths"][0]["steps"]
        self.assertEqual([(step["name"], step.get("field")) for step in steps[1:-1]],
                         [("Main.Shelf", 2), ("GHC.Types.:", 0), ("Main.Box", 0)])

    def test_values_only_on_request(self):
        for command in "why", "retained":
            self.assertRegex(product.run(command, self.pid, "Item", "--with-values").stdout, r"Item \d{4}")
            for form in [], ["--json"]:
                self.assertNotRegex(product.run(command, self.pid, "Item", *form).stdout, r"Item \d{4}")

    def test_refusals(self):
        self.assert_refused("-prof", "census", self.pid, "--by", "cost-centre")
        self.assert_refused("garbage cannot be counted", "census", self.pid, "--all")
        for keys in "kind,kind", "kind,", "", "colour":
            self.assert_refused("cannot group by", "census", self.pid, "--by", keys, status=product.USAGE)
