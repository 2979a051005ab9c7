"""Cores of Mercury programs, against what their own runtime printed from inside them."""

import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.e2e.test_mercury import WITHOUT_LAYOUTS, MercuryCase, frames
from tests.harness import build, product
from tests.harness.case import Case, for_each

FIXTURES = build.ROOT.parent / "shared/fixtures/mercury"
ASM_FAST = ["mixed", "queens", "segs", "mmc_parse", "mmc_scan", "mmc_search"]
NONE = ["deep", "clique"]
ALL = {name: name for name in ASM_FAST + NONE}
needs_fixtures = unittest.skipUnless(FIXTURES.is_dir(), f"{FIXTURES} is absent")

BRANCHES = {"on main nondet branch": "on the main branch",
            "internal frame on nondet side branch": "within a side branch",
            "top frame of a nondet side branch": "top of a side branch"}


def dump(name, file):
    return (FIXTURES / name / file).read_text()


def warm(name):
    return FIXTURES / name / "warm.core.zst"


def stack(core, *options, **status):
    return frames(product.ask("threads", core, "--limit", 0, *options, **status))


def folded_line(frame):
    count = f" {frame['count']:3}{'x' if frame.get('reused') else '*'}" if frame["count"] > 1 else " " * 5
    others = " and others" if frame.get("other_places") else ""
    place = f" ({frame['file']}:{frame['line']}{others})" if frame.get("line") else ""
    return f"{frame['level']:4} {count} {frame['name']}{place}"


def detailed_line(frame):
    return (f"{frame['level']:4} {frame['event']:7} {frame['call']:7} {frame['depth']:4} {frame['name']} "
            f"({frame['file']}:{frame['line']}) {frame.get('goal_path', '(empty)')}")


def folded(core, *options, **status):
    return [folded_line(frame) for frame in stack(core, "--no-cliques", *options, **status)]


def without_places(name):
    return re.sub(r" \(\w+\.m:.*\)", "", dump(name, "stack.txt")).splitlines()


def with_registrations(name):
    """The cold core, with code in place of what was left out: a call for each of the runtime's labels."""
    core = bytearray(subprocess.run(["zstd", "-dc", FIXTURES / name / "cold.core.zst"], check=True,
                                    capture_output=True).stdout)
    labels = [[int(word, 16) for word in line.split()] for line in dump(name, "labels.txt").splitlines()]
    for header in range(64, 64 + 56 * struct.unpack_from("<H", core, 56)[0], 56):
        kind, flags, _, start, _, _, size, align = struct.unpack_from("<IIQQQQQQ", core, header)
        code = b""
        for address, layout in labels:
            if kind == 1 and start <= address < start + size:
                # movabs rdx, layout; lea rsi, [address]; xor edi, edi; call
                code += b"\x48\xba" + struct.pack("<Q", layout) + b"\x48\x8d\x35"
                code += struct.pack("<i", address - start - len(code) - 4) + b"\x31\xff\xe8\0\0\0\0"
        if code:
            core += bytes(-len(core) % 4096)
            struct.pack_into("<IIQQQQQQ", core, header, kind, flags, len(core), start, 0, size, size, align)
            core += code.ljust(size, b"\x90")
    return core


def our_notation(term):
    """From the dump's, in which each list cell is a functor. Stops where that one stops, at three dots."""
    text = re.sub(r", \d+ captured>", "", term).partition("...")[0]
    out, closers = "", []
    for token in re.findall(r""""[^"]*"|'.'|, \[\|\]\(|, \[\]|\[\|\]\(|\{\}\(|.""", text):
        is_tail = token.startswith(", [") and closers[-1] in ("]", "")
        if token.endswith("("):
            pair = "" if is_tail else "[]" if "|" in token else "{}" if "{" in token else "()"
            out += ", " * token.startswith(",") + pair[:1]
            closers.append(pair[1:])
        elif not is_tail:
            out += closers.pop() if token == ")" else token
    return out.rstrip(", ")


@needs_fixtures
class Dumps(Case):
    def scratch(self, contents):
        folder = tempfile.TemporaryDirectory(prefix="heapwright-")
        self.addCleanup(folder.cleanup)
        path = Path(folder.name) / "file"
        path.write_bytes(contents)
        return path

    @for_each(ALL)
    def test_stack(self, name):
        self.assertEqual(folded(warm(name)), dump(name, "stack.txt").splitlines())
        theirs = [line for line in dump(name, "stack_detailed.txt").splitlines() if line[0] != "<"]
        ours = stack(warm(name), "--detailed", "--frames", len(theirs))
        self.assertEqual(list(map(detailed_line, ours)), theirs)

    @for_each(ALL)
    def test_cliques(self, name):
        ours = []
        for frame in stack(warm(name), "--clique-lines", 10):
            if "clique" in frame:
                ours += ["start", *map(folded_line, frame["frames"]), "end"]
            else:
                ours.append(folded_line(frame))
        theirs = re.sub(r"<mutually.* (\w+)>", r"\1", dump(name, "stack_cliques.txt"))
        # The runtime cuts a clique's last line down to one frame.
        theirs = re.sub(r"(?m)^(.{4}) .{5} (.*:\d+)\)\n<more.*", r"\1 \2", theirs)
        ours = re.sub(r"(?m)^(.{4}) .{5} (.*:\d+).*(?=\nend)", r"\1 \2", "\n".join(ours))
        self.assertEqual(ours.splitlines(), theirs.splitlines())

    @for_each(ALL)
    def test_choice_points(self, name):
        text = dump(name, "nondet.txt").replace(", segment ", " of segment ")
        text = re.sub(r"(non|det) +(?=\d)", r"\1 ", text)
        theirs = re.findall(r"(?m)^(non[^:]*): (.*)\n((?: .*\n)*)", text)
        ours = stack(warm(name), "--choice-points", "--detailed")
        self.assertEqual(len(ours), len(theirs))
        for point, (position, kind, rest) in zip(ours, theirs):
            own_position, *fields = point["note"].split(", ")
            self.assertEqual(own_position, position)
            for field, value in re.findall(r"(\w+): +(?:.*label (?:UNKNOWN )?)?(0x.*|non .*|det .*)", rest):
                self.assertIn(f"{field} {value}", fields)
            if words := re.search(r"\d+ words", kind):
                self.assertIn(words[0], fields)
            self.assertEqual(point.get("remark", "").startswith("temporary"), kind == "temp")
            self.assertEqual("segment" in point["name"], kind == "segment sentinel")
            if branch := re.search(r"(?m)^ (.* branch) (.*)\n resumes in (.*)", rest):
                self.assertEqual(point["remark"], BRANCHES[branch[1]])
                self.assertIn(f"branch {branch[2]}", fields)
                self.assertEqual(f"{point['name']} <{point.get('goal_path', '')}>", branch[3])

    @for_each(ALL)
    def test_variables(self, name):
        theirs = re.findall(r"(?m)^frame \d+ (.*)\n((?:  .*\n)*)", dump(name, "vars.txt"))
        ours = stack(warm(name), "--detailed", "--locals", "--frames", 2 * len(theirs))
        self.assertGreaterEqual(len(ours), len(theirs))
        whole = {}
        for frame, (procedure, text) in list(zip(ours, theirs))[1:]:
            variables = re.findall(r"  (\S+) : (.*?) = (.*)", text)
            slots = frame.get("locals", [])
            self.assertEqual(frame["name"], procedure)
            self.assertEqual([(slot["name"], slot["type"]) for slot in slots],
                             [(named, re.sub(r"\bbuiltin\.", "", kind)) for named, kind, _ in variables])
            for slot, (_, _, term) in zip(slots, variables):
                shown, is_cut = slot["preview"], "..." in term or term.startswith("<closure")
                if "…" in shown and not is_cut:
                    if slot["value"] not in whole:
                        whole[slot["value"]] = product.ask("show", warm(name), slot["value"], "--depth", 0,
                                                           "--width", 0)["values"][0]["text"]
                    shown = re.sub(r"\s+", " ", whole[slot["value"]])
                if term == "_":
                    self.assertRegex(shown, "^<type")
                elif is_cut:
                    self.assertEqual(shown[:len(our_notation(term))], our_notation(term))
                else:
                    self.assertEqual(shown, our_notation(term))

    @for_each(ALL)
    def test_an_empty_table_is_made_up_for_by_the_code(self, name):
        core = self.scratch(with_registrations(name))
        self.assertEqual(folded(core), dump(name, "stack.txt").splitlines())
        for options in ["--detailed"], ["--detailed", "--choice-points"]:
            options += ["--locals", "--frames", "100"]
            self.assertEqual(stack(core, *options), stack(warm(name), *options))

    @for_each({name: name for name in ASM_FAST})
    def test_layouts_alone_give_the_procedures(self, name):
        ours = folded(FIXTURES / name / "cold.core.zst", status=[product.INCOMPLETE])
        self.assertEqual(ours, without_places(name))

    @for_each({name: name for name in NONE})
    def test_labels_that_are_functions_need_symbols(self, name):
        cold = FIXTURES / name / "cold.core.zst"
        self.assertIn("--symbols", product.run("threads", cold, status=[product.INCOMPLETE]).stdout)
        symbols = self.scratch(re.sub(r"(?m) \w (\S+) \S+$", r" \1", dump(name, "symbols.txt")).encode())
        ours = folded(cold, "--symbols", symbols, status=[product.INCOMPLETE])
        self.assertEqual(ours, without_places(name))

    def test_a_call_is_found_by_its_numbers(self):
        for option, number in ("--event", 4710), ("--call", 1013):
            self.assertEqual(stack(warm("mmc_search"), option, number)[0]["level"], 2)

    def test_census_agrees_with_the_source(self):
        """mixed.m inserts four keys, which makes 1 + 2 + 2 + 3 nodes; deep.m sums 3,000 numbers."""
        self.assertEqual(product.column(product.census(warm("mixed")), "objects")["mixed.node"], 8)
        self.assertEqual(product.column(product.census(warm("deep")), "bytes")["list.[|]"], 3000 * 16)


@needs_fixtures
class Demangling(MercuryCase):
    def test_names_agree_with_the_runtimes_demangler(self):
        forms = {r"<(pred|func)\w+ '(.*)'/(\d+) mode (\d+).*>": r"\1 \2/\3-\4",
                 r"<unification .* '(.*)'/(\d+) mode 0>": r"__Unify__ for \1/\2-0",
                 r"<compare/3 .* '(.*)'/(\d+)>": r"__Compare__ for \1/\2-0",
                 r"<\w+ goal \(#(\d+)\) from '(.*)' in module '(.*)' line (\d+)>":
                 r"lambda \1 in \3.\2, line \4"}
        target = self.launch(*WITHOUT_LAYOUTS)
        program = next(line for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()
                       if " r-xp " in line)
        start, end = (int(word, 16) for word in program.split()[0].split("-"))
        for line in dump(".", "demangle.tsv").splitlines():
            symbol, name = line.split("\t")
            if re.search(r"___builtin__(?!int_)|___type_desc", symbol):
                continue  # more of the same
            if "CompareRep" in symbol or symbol.endswith("_p_0_1"):
                continue  # the demangler garbles the one, and does not know the other
            for form, ours in forms.items():
                name = re.sub(form, ours, name)
            (target.folder / "symbols").write_text(f"{start:x} {end - start:x} {symbol}\n")
            shown = stack(target.pid, "--symbols", target.folder / "symbols", "--unfold")
            self.assertIn(name, [frame["name"] for frame in shown])
