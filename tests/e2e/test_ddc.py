"""DDC: cores of real programs against the runtime's own output, and a live stand-in for the rest."""

import re
import subprocess
import tempfile

from tests.harness import build, product
from tests.harness.case import Case, for_each, repeats

FIXTURES = build.ROOT.parent / "shared/fixtures/ddc"
EARLY = ["v043-closures", "v043-cycle", "v043-lists", "v043-text"]
LATE = ["v051-stack", "v2019-records", "v2019-stack"]
LAYOUTS = {"0.4.3": 43, "0.5.1": 51, "2019": 2019}
COLLECTED = {version: layout for version, layout in LAYOUTS.items() if layout != 43}
WHOLE = ("--depth", 0, "--width", 0)


def named(names):
    return {name: name for name in names}


def blocks(text):
    """The runtime's output, as (kind, [(key, value)])."""
    return [(kind, re.findall(r"(\w[\w ]*?)\)? *= (\S+);", body))
            for kind, body in re.findall(r"^(\w+)\n\{ +(.*?)\}", text, re.MULTILINE | re.DOTALL)]


def number(text):
    return 0 if text == "(nil)" else int(text, 16 if "x" in text else 10)


def by_address(answer):
    return {int(each["address"], 16): each for each in answer["objects"]}


def total(answer):
    return answer["total"]["objects"], answer["total"]["bytes"]


class Fixtures(Case):
    def open(self, name):
        self.folder = FIXTURES / name
        if not self.folder.exists():
            self.skipTest(f"{FIXTURES} is absent")
        self.facts = {key: int(value, 16) for key, value in self.table("facts.txt")}
        self.root = hex(self.facts["root"])
        self.symbols = {}
        lines = []
        for listing in sorted(self.folder.glob("*.nm")):
            for words in self.table(listing.name):
                if len(words) > 2 and not re.match("fixture_root|snapshot|__wrap_|seen", words[-1]):
                    address = int(words[0], 16) + self.facts[f"bias:{listing.stem}"]
                    self.symbols.setdefault(address, []).append(words[-1])
                    lines.append(f"{address:x} {words[1] if len(words) > 3 else 0} {words[-1]}\n")
        scratch = tempfile.NamedTemporaryFile("w")
        self.addCleanup(scratch.close)
        scratch.writelines(lines)
        scratch.flush()
        self.target = (self.folder / "core.zst", "--symbols", scratch.name)

    def read(self, name):
        if name.endswith(".zst"):
            return subprocess.run(["zstd", "-dc", self.folder / name], capture_output=True, text=True,
                                  check=True).stdout
        return (self.folder / name).read_text()

    def table(self, name):
        return map(str.split, self.read(name).splitlines())

    def ask(self, command, *arguments):
        return product.ask(command, *self.target, *arguments)

    def all_objects(self):
        objects = by_address(self.ask("show", "*", "--all", "--raw", "--limit", 0, *WHOLE))
        self.assertEqual(total(self.ask("census", "--all")),
                         (len(objects), sum(each["bytes"] for each in objects.values())))
        return objects

    def assert_block_agrees(self, ours, kind, pairs):
        """The fields that are passed over are those that the fixtures' notes say the runtime gets wrong."""
        fields, theirs = ours["fields"], dict(pairs)
        self.assertEqual(ours["kind"], kind)
        for prefix, name in ("arg ", "args"), ("word ", "words"):
            self.assertEqual([int(each, 16) for each in fields.get(name, [])],
                             [number(value) for key, value in pairs if key.startswith(prefix)])
        same = {key: fields.get(key) for key in ("params", "boxes", "runs", "arity", "header", "fun")}
        same.update({"args": fields.get("arity"), "object size": ours["bytes"], "object_size": ours["bytes"]})
        if kind != "Thunk":
            same["tag"] = fields.get("tag")
        if kind == "Raw":
            same["size"] = ours["bytes"]
        for key in same.keys() & theirs.keys():
            self.assertEqual(number(str(same[key])), number(theirs[key]), key)
        if kind == "Thunk":
            encoded = tuple(fields["fun_meaning"].replace("$", dollar) for dollar in ("ZDl", "Zdl"))
            self.assertTrue(any(name.endswith(encoded) for name in self.symbols[number(theirs["fun"])]))

    def assert_listing_agrees(self, objects, text):
        listed = set()
        for kind, pairs in blocks(text):
            if kind != "Heap":
                address = number(pairs[0][1])
                listed.add(address)
                self.assert_block_agrees(objects[address], kind, pairs)
        return listed

    @for_each(named(EARLY + LATE))
    def test_trace(self, name):
        self.open(name)
        answer = self.ask("show", self.root, "--raw", *WHOLE)
        objects = by_address(answer)
        self.assertEqual(len(objects), len(answer["objects"]), "each object is listed once")
        traced = self.assert_listing_agrees(objects, self.read("trace.txt"))
        # That fixture's trace has the root alone.
        self.assertEqual(traced, {self.facts["root"]} if name == "v2019-records" else set(objects))
        self.assertEqual(total(self.ask("census", "--root", self.root)),
                         (len(objects), sum(each["bytes"] for each in objects.values())))

    @for_each(named(EARLY[1:]))
    def test_allocation_log(self, name):
        self.open(name)
        self.assertEqual([f"{address:#x} {each['bytes']} {each['kind']}"
                          for address, each in sorted(self.all_objects().items())],
                         self.read("allocs.txt").splitlines())

    @for_each(named(LATE))
    def test_heap_and_roots(self, name):
        self.open(name)
        objects = self.all_objects()
        listed = self.assert_listing_agrees(objects, self.read("heap.txt.zst"))
        in_regions = {address for address, each in objects.items() if each["fields"].get("in_region")}
        self.assertEqual(listed, objects.keys() - in_regions)

        entries = [(dict(pairs), [number(value) for key, value in pairs if key == "root"])
                   for _, pairs in blocks(self.read("roots.txt"))]
        frames = self.ask("threads", "--locals", "--detailed", "--lines", 0)["groups"][0]["frames"]
        self.assertEqual([frame["address"] for frame in frames], [entry["pEntry"] for entry, _ in entries])
        for frame, (_, roots) in zip(frames, entries):
            self.assertEqual([(each["location"], each["value"]) for each in frame.get("locals", [])],
                             [(f"slot {slot}", hex(root)) for slot, root in enumerate(roots) if root])

        reached, waiting = set(), [root for _, roots in entries for root in roots]
        while waiting:
            if (address := waiting.pop()) and address not in reached:
                reached.add(address)
                waiting += [int(each, 16) for each in objects[address]["fields"].get("args", [])]
        self.assertEqual(total(self.ask("census")),
                         (len(reached), sum(objects[each]["bytes"] for each in reached)))

        root = self.ask("why", self.root)["paths"][0]["root"]["name"]
        level, function, slot = re.match(r"frame (\d+) \((.*?)\), slot (\d+)", root).groups()
        entry, roots = entries[int(level)]
        self.assertEqual(roots[int(slot)], self.facts["root"])
        self.assertIn("__gc_" + function.replace("$", "Zdl"), self.symbols[number(entry["pEntryFrame"])])

    @for_each(named(LATE[1:]))
    def test_names_are_the_info_table(self, name):
        self.open(name)
        table = {int(words[0]): words for words in self.table("info.txt")}
        for each in self.all_objects().values():
            if each["fields"]["info"] and each["name"] not in ("Array", "Ref"):
                _, sort, _, _, module, text = table[each["fields"]["info"]]
                self.assertEqual(each["name"].replace("$", "Zdl").replace("'", "Zpm"),
                                 f"Thunk {text}" if sort == "super" else f"{module}.{text}")

    @for_each(named(EARLY))
    def test_conservative_roots_hold_the_value(self, name):
        self.open(name)
        census = self.ask("census")
        self.assertEqual(census["guessed"], census["total"])
        self.assertRegex(self.ask("why", self.root)["paths"][0]["root"]["name"], "^stack word|^a register")

    def test_values_are_those_of_the_source(self):
        self.open("v2019-records")
        text = self.ask("show", "Main.Root")["values"][0]["text"]
        self.assertEqual(re.sub(r"_[0-9a-f]{8} = ", "", text),
                         'let x1 = Link 1 (Ref x2); x2 = Link 2 (Ref x1) in Root '
                         '(Point {12, 2.5, "origin"}) x1 '
                         r'(Array [End, End, x2, End]) (Vector 3 "\17\0\0\0\"\0\0\0\&3\0\0\0") '
                         "(Nums True 171w8 48879w16 305419896w32 81985529216486895w64 77i ()) 2048")

    def test_without_symbols_the_remedy_is_named(self):
        self.open("v051-stack")
        self.assert_refused("--exe", "census", self.target[0])


class Live(Case):
    CELLS = 1000

    def start_discus(self, layout, *state, cells=CELLS):
        target = self.start(build.c("Discus", f"-DLAYOUT={layout}"), str(cells), *state)
        self.facts = {name: int(value) for name, value in target.read_numbers().items()}
        self.live = self.facts["objects"], self.facts["bytes"]
        self.zoo, self.list = hex(self.facts["zoo"]), hex(self.facts["list"])
        return target

    @for_each(named(LAYOUTS))
    def test_census(self, version):
        pid = self.start_discus(LAYOUTS[version]).pid
        census = product.census(pid)
        self.assertEqual((census["target"]["runtime"], census["target"]["version"]), ("ddc", version))
        self.assertEqual(total(census), self.live)
        self.assertEqual(total(product.census(pid, "--all")), (self.live[0] + 1, self.live[1] + 72))
        self.assertEqual(total(product.census(pid, "--root", self.list))[0], 2 * self.CELLS + 1)
        self.assertNotIn("\033", product.run(pid).stdout)

    def test_the_spare_space_is_not_charged_to_malloc(self):
        target = self.start_discus(2019, "collected", cells=100_000)
        target.expect("collected")
        rows = product.column(product.ask("memory", target.pid), "bytes")
        self.assertEqual(rows["live objects"], self.live[1])
        self.assertGreaterEqual(rows["free blocks"], self.live[1])

    @for_each(LAYOUTS)
    def test_snapshot_gives_the_same(self, layout):
        target = self.start_discus(layout)
        snapshot = target.folder / "snapshot"
        product.run("snapshot", target.pid, "-o", snapshot)
        for key, command, *what in ("rows", "retained"), ("values", "show", self.zoo):
            self.assertEqual(product.ask(command, snapshot, *what)[key],
                             product.ask(command, target.pid, *what)[key])

    @for_each(LAYOUTS)
    def test_every_kind_anchored(self, layout):
        pid = self.start_discus(layout).pid
        objects = product.ask("show", pid, self.zoo, "--raw", *WHOLE)["objects"]
        anchored = {each["kind"]: each for each in objects if each["fields"]["anchored"]}
        self.assertEqual((len(objects), sorted(anchored)), (8, ["Boxed", "Mixed", "Raw", "Small", "Thunk"]))
        thunk, mixed = anchored["Thunk"]["fields"], anchored["Mixed"]["fields"]
        self.assertEqual([thunk[key] for key in ("params", "boxes", "arity", "runs", "fun_meaning")],
                         [4, 3, 1, 2, "Zen<'"])
        self.assertEqual(mixed["args"], [anchored["Small"]["address"]])
        self.assertIn(mixed.get("words") or mixed["payload"], (["0x1122334455667788"], "8877665544332211"))
        self.assertEqual(anchored["Small"]["fields"]["value"].rstrip("#"), "42")
        self.assertEqual(bytes.fromhex(anchored["Raw"]["fields"]["payload"]).rstrip(b"\0"), b"odd")
        self.assertEqual([each["references"] for each in (anchored["Boxed"], anchored["Raw"])], [2, 2])
        self.assertEqual(len(product.ask("show", pid, self.zoo, "--raw")["objects"]), 1)
        self.assertRegex(product.run("show", pid, self.zoo).stdout, r"let x1 = .*<thunk Zen<' x2>.* x1\)")

    @for_each(COLLECTED)
    def test_frames_and_slots_are_named(self, layout):
        pid = self.start_discus(layout).pid
        rows = product.ask("retained", pid)["rows"]
        self.assertEqual([row["name"] for row in rows],
                         ["frame 0 (inner), slot 2", "frame 1 (outer), slot 1"])
        self.assertEqual(sum(row["retained"] for row in rows), self.live[1])

    def test_what_hangs_from_a_ring_is_within_it(self):
        answer = product.ask("show", self.start_discus(2019, "ring").pid, "Cons")
        self.assertEqual((answer["matches"], answer["outermost"]), (self.CELLS + 1, 1))
        self.assertEqual(answer["values"][0]["address"], self.list)

    def test_a_much_shared_value_is_written_once(self):
        count = 100_000
        pid = self.start_discus(2019, "shared", cells=count).pid
        text = product.ask("show", pid, self.list, *WHOLE)["values"][0]["text"]
        inner, outer = (", ".join([element] * count) for element in ("7", "x1"))
        self.assertEqual(text, f"let x1 = Array [{inner}] in Array [{outer}]")

    def test_long_list_takes_no_recursion(self):
        pid = self.start_discus(43, cells=100_000).pid
        text = product.ask("show", pid, self.list, *WHOLE)["values"][0]["text"]
        self.assertTrue(text.endswith("(Tag1 100000# Tag0" + ")" * 99_999))

    @for_each(COLLECTED)
    def test_in_a_collection(self, layout):
        for copies in 1, 2, 7, self.CELLS:
            with self.start_discus(layout, "collecting", str(copies)) as target:
                target.wait_until_stopped()
                census = product.census(target.pid)
                self.assertEqual((census["target"]["state"], total(census)), ("collecting", self.live))

    def test_while_it_collects(self):
        pid = self.start_discus(2019, "busy", cells=5000).pid
        for _ in repeats(20):
            self.assertEqual(total(product.census(pid)), self.live)

    def test_half_made_object_spoils_only_the_listing(self):
        pid = self.start_discus(51, "half-made").pid
        self.assertEqual(total(product.census(pid)), self.live)
        self.assertIn("half made", product.run("census", pid, "--all", status=[product.INCOMPLETE]).stdout)

    @for_each({"0.4.3": (43, "damaged"), "2019": (2019, "damaged"), "looped": (51, "looped")})
    def test_damage_is_confessed(self, case):
        pid = self.start_discus(*case).pid
        self.assertIn("Incomplete", product.run("census", pid, status=[product.INCOMPLETE]).stdout)

    def test_unreadable_part_is_marked(self):
        pid = self.start_discus(2019, "damaged").pid
        done = product.run("threads", pid, "--locals", status=[product.INCOMPLETE])
        self.assertIn(f"<unreadable {self.list}>", done.stdout)
