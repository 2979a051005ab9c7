"""Haskell values against the program's own `show`, and closures against ghc-heap."""

import os
import pty
import re
import subprocess

from tests.harness import build, product
from tests.harness.case import TOOLCHAINS, Case, for_each

# ghc-heap's names for fields, where ours, which are those of the runtime's headers, differ.
FIELDS = {"ptrArgs": "pointers", "dataArgs": "words", "queueHead": "head", "queueTail": "tail",
          "mccPtrs": "ptrs", "mccSize": "size", "mccPayload": "payload", "arrWords": "payload",
          "hvalues": "pointers", "rawWords": "words", "weakLink": "link", "bcoptrs": "ptrs",
          "pkg": "package", "modl": "module"}
HEAP_START = 0x4200000000
FIELD = re.compile(r'(\w+) = (?:Just )?("(?:[^"\\]|\\.)*"|\[[^]]*\]|[-\w/]+)')


def untagged(box):
    return hex(int(box.split("/")[0], 16) & ~7)


def number_or_address(text):
    return untagged(text) if text.startswith("0x") else int(text)


def squeezed(text):
    return "".join(text.split())


class ValuesCase(Case):
    def start_values(self, *flags, toolchain=build.SYSTEM_GHC):
        program = build.haskell("Values", "-O0", "-optl-s", *flags, toolchain=toolchain)
        target = self.start(program, "+RTS", "-A16m")
        self.pid, self.values, self.closures = target.pid, {}, {}
        while (line := target.read_line()) != "ready":
            kind, name, box, text = line.split(" ", 3)
            if kind == "value":
                self.values[name] = untagged(box), text
            else:
                self.closures[untagged(box)] = name, text

    def show(self, name, *options):
        return product.ask("show", self.pid, self.values[name][0], *options)

    def text(self, name, *options):
        return self.show(name, *options)["values"][0]["text"]

    def raw(self, address, *options):
        return product.ask("show", self.pid, address, "--raw", "--width", 0, *options)

    def assert_values_agree(self):
        for name, (_, expected) in self.values.items():
            with self.subTest(name):
                text = squeezed(self.text(name, "--depth", 0, "--width", 5000))
                self.assertRegex(text, "^" + ".*".join(map(re.escape, squeezed(expected).split("*"))) + "$")

    def assert_table_agrees(self, info, table):
        theirs = dict(FIELD.findall(table))
        srt = int(info.get("srt", "0"), 16)
        self.assertEqual([theirs[key] for key in ("tipe", "ptrs", "nptrs", "srtlen")],
                         [info["type_meaning"], str(info.get("selector_offset", info.get("ptrs"))),
                          str(info.get("nptrs", 0)),
                          str(info.get("tag", srt and (srt - int(info["address"], 16)) % 2**32))])

    def assert_list_agrees(self, ours, key, items):
        fields = ours["fields"]
        listed = fields.get(FIELDS.get(key, key), [])
        if key == "arrWords":
            wanted = b"".join(word.to_bytes(8, "little") for word in items)
            self.assertEqual(listed, wanted[:fields["bytes"]].hex())
        elif key in ("dataArgs", "rawWords"):
            # ghc-heap reads past a static closure without fields, and from a thunk's padding on.
            self.assertEqual([int(word, 16) for word in listed], items[len(items) - len(listed):])
            self.assertEqual(len(listed), 0 if ours["bytes"] == 8 else fields["info"]["nptrs"])
        else:
            self.assertEqual([int(word, 16) for word in listed] if key == "bitmap" else listed, items, key)

    def assert_closure_agrees(self, ours, record):
        fields = ours["fields"]
        table, _, rest = record.partition("}")
        self.assert_table_agrees(fields["info"], table)
        if record.startswith("OtherClosure") and "pointers" not in fields:
            return
        for key, text in FIELD.findall(rest):
            if text[0] == '"':
                self.assertEqual(fields["info"][FIELDS.get(key, key)], text[1:-1], key)
            elif text[0] == "[":
                self.assert_list_agrees(ours, key, list(map(number_or_address, re.findall(r"[\w/]+", text))))
            elif text != "Nothing":
                self.assertEqual(fields[FIELDS.get(key, key)], number_or_address(text), key)

    def assert_closures_agree(self):
        ours = {}
        for address in self.closures:
            if address not in ours:
                ours.update((each["address"], each) for each in self.raw(address, "--depth", 3)["objects"])
        for address, (name, record) in self.closures.items():
            with self.subTest(name, record=record[:300]):
                self.assert_closure_agrees(ours[address], record)
        kinds = {re.sub(r"_(\d_\d|CLEAN|DIRTY|FROZEN.*)$", "", ours[each]["kind"]) for each in self.closures}
        self.assertLessEqual({"CONSTR", "THUNK", "THUNK_SELECTOR", "FUN_STATIC", "PAP", "ARR_WORDS", "MVAR",
                              "MUT_VAR", "TVAR", "WEAK", "MUT_ARR_PTRS", "SMALL_MUT_ARR_PTRS", "FUN", "AP",
                              "BCO", "AP_STACK", "BLACKHOLE"}, kinds)


class Oracles(ValuesCase):
    @for_each(TOOLCHAINS)
    def test_agree(self, toolchain):
        self.start_values(toolchain=toolchain)
        self.assert_values_agree()
        self.assert_closures_agree()

    def test_hash_maps_and_vectors(self):
        if subprocess.run(["ghc-pkg", "latest", "unordered-containers"], capture_output=True).returncode:
            self.skipTest("unordered-containers and vector are not installed")
        self.start_values("-DLIBRARIES")
        self.assertIn("hashmap", self.values)
        self.assert_values_agree()


class WholeHeap(Case):
    @for_each({"threaded": ["-threaded", "-optl-s"], "profiled": ["-prof"]})
    def test_every_closure_can_be_shown(self, flags):
        target = self.start(build.haskell("Zoo", *flags), "+RTS", "-T")
        target.read_numbers()
        target.wait_until_stopped()
        self.assertFalse(product.ask("show", target.pid, "*", "--limit", 0)["unreadable"])
        answer = product.ask("show", target.pid, "*", "--raw", "--limit", 0, "--depth", 0, "--width", 0)
        self.assertFalse(answer["unreadable"])
        in_heap = [each["bytes"] for each in answer["objects"] if int(each["address"], 16) >= HEAP_START]
        total = product.census(target.pid)["total"]
        self.assertEqual((len(in_heap), sum(in_heap)), (total["objects"], total["bytes"]))


class Options(ValuesCase):
    def setUp(self):
        self.start_values()

    def test_bounds_leave_marks(self):
        self.assertEqual(self.text("long", "--width", 3), "[1, 2, 3, …]")
        self.assertEqual(self.text("map", "--width", 1), 'fromList [(1, "1"), … 279 more]')
        self.assertEqual(self.text("intset", "--width", 2), "fromList [-357, -340, …]")
        self.assertEqual(self.text("seq", "--width", 2),
                         "(fromList [1, 2, … 278 more], fromList [7], fromList [])")
        self.assertEqual(self.text("tree", "--depth", 1), "Node (Node …) (-1) Leaf")
        self.assertEqual([self.show(name)["values"][0]["elided"] for name in ("long", "tree")], [True, False])

    def test_long_list_is_whole(self):
        self.assertEqual(self.text("long", "--width", 0), str(list(range(1, 20008))))

    def test_lines_fit(self):
        for name, *options in ["map"], ["long", "--width", 300]:
            self.assert_fits_a_screen(product.run("show", self.pid, self.values[name][0], *options).stdout)

    def test_name_gives_whole_structures(self):
        answer = product.ask("show", self.pid, "IntMap")
        self.assertEqual((answer["matches"], answer["outermost"]), (29, 1))
        self.assertEqual(answer["values"][0]["address"], self.values["intmap"][0])
        largest = product.ask("show", self.pid, "list")["values"][0]
        self.assertEqual(largest["address"], self.values["long"][0])

    def test_nothing_is_evaluated(self):
        self.assertEqual(self.text("thunk"), self.text("thunk"))
        self.assertIn("<thunk", self.text("thunk"))

    def test_bytes(self):
        done = subprocess.run(product.command("show", self.pid, self.values["bytes"][0], "--bytes"),
                              capture_output=True, check=True)
        self.assertEqual(done.stdout, b"\xc81 byte s")
        for what, reason in ("ARR_WORDS", "give its address"), (self.values["tree"][0], "no byte array"):
            self.assert_refused(reason, "show", self.pid, what, "--bytes", status=product.USAGE)

    def test_bytes_stay_off_terminals(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, terminal)
        done = subprocess.run(product.command("show", self.pid, self.values["bytes"][0], "--bytes"),
                              stdout=terminal, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, product.USAGE, done.stderr)

    def test_thread_and_its_stack(self):
        answer = self.raw(self.values["waiting"][0], "--depth", 5)
        self.assertFalse(answer["unreadable"])
        by_address = {each["address"]: each["fields"] for each in answer["objects"]}
        thread = by_address[answer["objects"][0]["fields"]["pointers"][0]]
        self.assertEqual(f"<thread {thread['id']}>", self.text("waiting"))
        stack = by_address[thread["stackobj"]]
        self.assertEqual(thread["tot_stack_size"], stack["stack_size"])
        kinds = [frame["type_meaning"] for frame in stack["frames"]]
        self.assertEqual((kinds[0], kinds[-2:]), ("ATOMICALLY_FRAME", ["CATCH_FRAME", "STOP_FRAME"]))
        log = next(each for each in by_address.values() if each.get("entries"))
        self.assertEqual([by_address[entry["tvar"]]["current_value"] for entry in log["entries"]],
                         [log["entries"][0]["expected_value"]])
