"""The stackmap command, against llvm-readobj, nm and the disassembler."""

import random
import re
import struct
import tempfile
from pathlib import Path

from tests.harness import llvm, product
from tests.harness.build import output_of
from tests.harness.case import Case, for_each, repeats

X86, ARM, ARM_BIG, RISCV = (f"{cpu}-linux-gnu" for cpu in ("x86_64", "aarch64", "aarch64_be", "riscv64"))
# RISC-V has had stack maps only since LLVM 18.
BUILDS = {f"{version} {triple.split('-')[0]}": (version, triple) for version in llvm.VERSIONS
          for triple in (X86, ARM, ARM_BIG, RISCV) if triple != RISCV or version != llvm.OLDEST}
LINKS = {"executable": ["--unresolved-symbols=ignore-all", "-e0"], "library": ["-shared"],
         "bound library": ["-shared", "-Bsymbolic"], "partial": ["-r"],
         "kept relocations": ["-shared", "--emit-relocs"]}


def like_readobj(answer):
    """The lines that llvm-readobj prints for a file with one table."""
    table, = answer["tables"]
    yield from (f"LLVM StackMap Version: {table['version']}", f"Num Functions: {table['function_count']}")
    for function in answer["functions"]:
        size = 2**64 - 1 if function["stack_size"] is None else function["stack_size"]
        yield f"Function address: 0, stack size: {size}, callsite record count: {function['record_count']}"
    yield f"Num Constants: {len(table['constants'])}"
    yield from (f"#{n}: {int(constant, 16)}" for n, constant in enumerate(table["constants"], 1))
    yield f"Num Records: {table['record_count']}"
    for record in records(answer):
        yield f"Record ID: {record['id']}, instruction offset: {record['offset']}"
        yield f"{len(record['locations'])} locations:"
        for n, place in enumerate(record["locations"], 1):
            text = {"register": "Register R#{dwarf}", "direct": "Direct R#{dwarf} + {offset}",
                    "indirect": "Indirect [R#{dwarf} + {offset}]", "constant": "Constant {unsigned}",
                    "constant-index": "ConstantIndex #{index} ({decimal})"}[place["kind"]]
            text = text.format(**place, unsigned=place.get("value", 0) % 2**32,
                               decimal=int(place.get("constant", "0"), 16))
            yield f"#{n}: {text}, size: {place['size']}"
        outs = "".join(f"R#{out['dwarf']} ({out['size']}-bytes) " for out in record["live_outs"])
        yield f"{len(record['live_outs'])} live-outs: [ {outs}]"


def records(answer):
    return [record for function in answer["functions"] for record in function["records"]]


def addresses(answer):
    return {function["name"]: int(function["address"], 16) for function in answer["functions"]}


def symbols(path):
    lines = output_of(llvm.tool("llvm-nm"), "--defined-only", path).splitlines()
    return {name: int(address, 16) for address, kind, name in map(str.split, lines) if kind in "tT"}


class Files(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, content):
        (self.folder / "file").write_bytes(content)
        return self.folder / "file"

    def section(self, path):
        output_of("objcopy", "-O", "binary", "--only-section=.llvm_stackmaps", path, self.folder / "cut")
        return (self.folder / "cut").read_bytes()


class Oracles(Files):
    @for_each(BUILDS)
    def test_every_field_agrees_with_readobj(self, build):
        version, triple = build
        kinds = set()
        for ir in (llvm.source("Records"), llvm.varied(40, seed=1)):
            path = llvm.compiled(ir, version, triple=triple)
            answer = product.ask("stackmap", path)
            theirs = output_of(llvm.tool("llvm-readobj", version), "--stackmap", path)
            self.assertEqual(list(like_readobj(answer)),
                             [line.strip() for line in theirs[theirs.index("LLVM StackMap"):].splitlines()])
            self.assertLessEqual(addresses(answer).items(), symbols(path).items())
            kinds |= {place["kind"] for record in records(answer) for place in record["locations"]}
        self.assertEqual(len(kinds), 5)

    @for_each({triple.split("-")[0]: triple for triple in (X86, ARM, RISCV)})
    def test_register_names_agree_with_the_assembler(self, triple):
        cpu = {X86: "x86-64", ARM: "aarch64", RISCV: "riscv"}[triple]
        locations = b"".join(struct.pack("<BxHHxxi", 1, 8, number, 0) for number in range(128))
        table = struct.pack("<4I3QQIHH", 3, 1, 0, 1, 0, 8, 1, 0, 0, 0, 128) + locations + bytes(8)
        record, = records(product.ask("stackmap", self.file(table), "--cpu", cpu))
        named = {place["register"]: place["dwarf"] for place in record["locations"]
                 if not place["register"].startswith("reg")}
        self.assertGreater(len(named), 60)
        spelling = {X86: (r"^st(\d)", r"st(\1)"), ARM: ("^v", "q"), RISCV: ("^", "")}[triple]
        sigil = "%" if triple == X86 else ""
        lines = "".join(f".cfi_undefined {sigil}{re.sub(*spelling, name)}\n" for name in named)
        assembly = self.file(f".cfi_startproc\n{lines}.cfi_endproc\n".encode())
        output_of(llvm.tool("llvm-mc", llvm.NEWEST), f"-triple={triple}", "-filetype=obj", assembly, "-o",
                  self.folder / "names.o")
        frames = output_of("readelf", "--debug-dump=frames", self.folder / "names.o")
        self.assertEqual(re.findall(r"DW_CFA_undefined: r(\d+)", frames), list(map(str, named.values())))

    @for_each({f"{triple.split('-')[0]} {kind}": (triple, flags) for triple in (X86, ARM_BIG, RISCV)
               for kind, flags in LINKS.items()})
    def test_linked_files_have_every_table_relocated(self, link):
        triple, flags = link
        local = llvm.varied(5, seed=3).replace("define void @f3_0", "define internal void @f3_0")
        objects = [llvm.compiled(llvm.varied(40, seed=1), llvm.NEWEST, triple=triple),
                   llvm.compiled(local, llvm.NEWEST, "-function-sections", triple=triple)]
        linked = self.folder / "linked"
        output_of(llvm.tool("ld.lld"), "-z", "notext", *flags, *objects, "-o", linked)
        answer = product.ask("stackmap", linked)
        parts = [product.ask("stackmap", path) for path in objects]
        self.assertEqual(len(answer["tables"]), 2)
        self.assertEqual(records(answer), records(parts[0]) + records(parts[1]))
        self.assertEqual(addresses(answer), {name: address for name, address in symbols(linked).items()
                                             if name.startswith("f")})

    def test_relaxable_offsets_follow_the_calls(self):
        path = llvm.compiled(llvm.varied(5, seed=3), llvm.NEWEST, "-mattr=+relax", triple=RISCV)
        self.assertIn("R_RISCV_ADD32", output_of("readelf", "--relocs", path))
        code = output_of(llvm.tool("llvm-objdump", llvm.NEWEST), "-d", path)
        returns = [int(address, 16) + 4 for address in re.findall(r"(?m)^ *(\w+):.*\bjalr\b", code)]
        self.assertEqual([int(function["address"], 16) + record["offset"]
                          for function in product.ask("stackmap", path)["functions"]
                          for record in function["records"]], returns)

    def test_a_stripped_program_keeps_its_addresses(self):
        program = llvm.collected_program(llvm.compiled(llvm.source("Mutator"), llvm.OLDEST))
        output_of("strip", program, "-o", self.folder / "stripped")
        whole, stripped = (product.ask("stackmap", path) for path in (program, self.folder / "stripped"))
        self.assertLessEqual(addresses(whole).items(), symbols(program).items())
        self.assertEqual([(None, function["address"]) for function in whole["functions"]],
                         [(function["name"], function["address"]) for function in stripped["functions"]])

    @for_each({"big-endian": (ARM_BIG, ".llvm_stackmaps"), "COFF": ("aarch64-windows", ".llvm_stackmaps"),
               "Mach-O": ("arm64-macos", "__LLVM_STACKMAPS,__llvm_stackmaps")})
    def test_raw_section(self, origin):
        triple, name = origin
        path = llvm.compiled(llvm.varied(5, seed=3), llvm.OLDEST, triple=triple)
        dump = output_of(llvm.tool("llvm-readobj"), f"--hex-dump={name.split(',')[-1]}", path)
        raw = bytes.fromhex("".join(re.findall(r"(?m)^0x\w{8} (.{35})", dump)))
        theirs = output_of(llvm.tool("llvm-readobj"), "--stackmap", path)
        answer = product.ask("stackmap", self.file(raw + bytes(100)), "--cpu", "aarch64")
        ours = [line for line in like_readobj(answer) if not line.startswith("Function address")]
        self.assertEqual(ours, [line.strip() for line in theirs[theirs.index("LLVM StackMap"):].splitlines()
                                if "Function address" not in line])
        self.assertIn("[sp+", product.run("stackmap", self.file(raw), "--cpu", "aarch64").stdout)
        self.assertIn("[reg31+", product.run("stackmap", self.file(raw)).stdout)


class Meaning(Files):
    @for_each({version: version for version in llvm.VERSIONS})
    def test_statepoints_are_explained(self, version):
        text = product.run("stackmap", llvm.compiled(llvm.source("Mutator"), version)).stdout
        self.assertRegex(text, r"(?s)interior at.*deopt +-1\n +deopt +0x123456789abcdef \(constant 0\)\n"
                               r"( +root .*\n)? +derived +\[rsp\+\d+\] from \[rsp\+\d+\]\n.*pushes at")
        self.assertRegex(text, r"(?s)dynamic at 0x\w+: dynamic stack size.*root +\[rbp-\d+\]")
        self.assertRegex(text, r"root +\[rsp\+\d+\] \(16 bytes\)")

        transition = llvm.source("Records").replace("@park, i32 0, i32 0", "@park, i32 0, i32 1")
        path = llvm.compiled(transition, version)
        plain, patched, explicit = records(product.ask("stackmap", path))
        self.assertNotIn("statepoint", {**plain, **patched})
        self.assertEqual(explicit["statepoint"], {"convention": 0, "flags": 1, "deopt": [3], "objects": [8],
                                                  "pairs": [{"base": n, "derived": n + 1} for n in (4, 6)]})
        text = product.run("stackmap", path).stdout
        for line in (r"value +rbp-\d+", "live-out +rax", "GC transition", "root +0: null",
                     r"object +rsp\+\d+"):
            self.assertRegex(text, line)

    def test_summary_accounts_for_the_section(self):
        path = llvm.compiled(llvm.varied(40, seed=1), llvm.OLDEST)
        answer = product.ask("stackmap", path, "--summary", "--limit", 0)
        sizes = [function["bytes"] for function in answer["functions"]]
        self.assertEqual(sizes, sorted(sizes, reverse=True))
        self.assertEqual(sum(sizes) + 16 + 8 * len(answer["tables"][0]["constants"]), len(self.section(path)))
        text = product.run("stackmap", path, "--summary").stdout
        self.assertIn("10 more functions", text)
        self.assert_fits_a_screen(text.replace(str(path), "maps.o"))

    def test_a_record_larger_than_any_buffer(self):
        count = 65535
        table = (struct.pack("<4I3QQIHH", 3, 1, 0, 1, 0, 8, 1, 0, 0, 0, count)
                 + struct.pack("<BxHHxxi", 4, 8, 0, 0) * 3
                 + struct.pack("<BxHHxxi", 3, 65535, 65535, -2**31) * (count - 3) + bytes(12))
        record, = records(product.ask("stackmap", self.file(table)))
        self.assertEqual(len(record["statepoint"]["pairs"]), (count - 3) // 2)
        self.assertEqual(product.run("stackmap", self.file(table)).stdout.count("[reg65535-2147483648]"),
                         (count - 3) // 2)


class BadInput(Files):
    def setUp(self):
        super().setUp()
        self.path = llvm.compiled(llvm.source("Records"), llvm.OLDEST)
        self.raw = self.section(self.path)

    def test_each_truncation_is_refused(self):
        for size in range(4, len(self.raw), 7):
            self.assert_refused("truncated", "stackmap", self.file(self.raw[:size]))
        self.assert_refused("truncated", "stackmap", self.file(self.path.read_bytes()[:-600]))
        self.assert_refused("truncated", "stackmap", self.file(self.path.read_bytes()[:30]))

    def test_wrong_fields_are_named(self):
        first_location = 16 + 3 * 24 + 2 * 8 + 16
        faults = [(0, b"\2", "version 2"), *((count, b"\xff" * 4, "counts more") for count in (4, 8, 12)),
                  (12, b"\4", "do not add up"), (32, b"\xff" * 8, "do not add up"),
                  (first_location - 2, b"\xff\xff", "past the end"), (first_location, b"\6", "no known kind"),
                  (first_location + 4 * 12 + 8, b"\2", "constant that its table lacks")]
        whole = self.path.read_bytes()
        for offset, patch, reason in faults:
            damaged = self.raw[:offset] + patch + self.raw[offset + len(patch):]
            self.assert_refused(reason, "stackmap", self.file(damaged))
            self.assert_refused(reason, "stackmap", self.file(whole.replace(self.raw, damaged)))

    def test_other_files_get_a_remedy(self):
        self.assert_refused("no stack maps.*gc-sections", "stackmap", product.BINARY)
        self.assert_refused("neither.*dump-section", "stackmap", self.file(b"text, and more text"))
        self.assert_refused("archive", "stackmap", self.file(b"!<arch>\n"))
        self.assert_refused("empty", "stackmap", self.file(b""))
        self.assert_refused("not a regular file", "stackmap", self.folder)
        self.assert_refused("no such file", "stackmap", self.folder / "absent")
        self.assert_refused("unknown CPU", "stackmap", self.path, "--cpu", "vax", status=product.USAGE)
        self.assert_refused("its own CPU", "stackmap", self.path, "--cpu", "riscv", status=product.USAGE)

    def test_names_stay_text(self):
        path = self.file(self.path.read_bytes().replace(b"every_kind", b"\x1b[2J\xff\"kind"))
        self.assertIn('\\x1b[2J\\xff"kind', product.run("stackmap", path).stdout)
        self.assertEqual(product.ask("stackmap", path)["functions"][0]["name"], '\\x1b[2J\\xff"kind')

    def test_random_damage_is_survived(self):
        dice = random.Random(1)
        for _ in repeats(300):
            damaged = bytearray(self.path.read_bytes())
            for _ in range(4):
                damaged[dice.randrange(len(damaged))] = dice.choice([0, 1, 0x7f, 0xff, dice.randrange(256)])
            product.run("stackmap", self.file(damaged), status=[product.DONE, product.UNREADABLE])
