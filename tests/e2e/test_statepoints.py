"""threads --locals on a statepoint program, against the roots that its own collector finds."""

import re
import shutil
import signal
import tempfile
from pathlib import Path

from tests.harness import llvm, product
from tests.harness.build import output_of
from tests.harness.case import Case, for_each
from tests.harness.process import PATIENCE, is_in_syscall, states, wait_until

DEPTH = 5
READ, EPOLL_WAIT = "0", "232"
IN_REGISTERS = ["-max-registers-for-gc-values=4", "-fixup-allow-gcptr-in-csr"]
FRAME_POINTERS = ["-frame-pointer=all"]
# The compiler's flags, and the linker's.
STYLES = {"spilled": ([], []), "in registers": (IN_REGISTERS, ["-no-pie"]),
          "frame pointers": (FRAME_POINTERS, ["-fuse-ld=lld", "-s"]), "unoptimised": (["-O0"], ["-static"])}
BUILDS = {f"{version} {name}": (version, *style) for version in llvm.VERSIONS
          for name, style in STYLES.items()}
MAPPED = ["realigned", "vector", "dynamic", "rootless", "pushes", "interior", *["descend"] * (DEPTH + 1)]


def program(version=llvm.OLDEST, flags=(), link=(), edit=str):
    return llvm.collected_program(llvm.compiled(edit(llvm.source("Mutator")), version, *flags), link)


def stack(target, *options, **status):
    """The frames of the thread that runs the mutator."""
    answer = product.ask("threads", target, "--locals", "--limit", 0, *options, **status)
    assert answer["target"]["runtime"] == "statepoint"
    return max(answer["groups"], key=lambda group: group["depth"])["frames"]


def roots(frames):
    return [[local.get("value") for local in frame["locals"]] for frame in frames if "locals" in frame]


class Parked(Case):
    def park(self, path, mode="read", depth=DEPTH, under=()):
        """The process, and its collector's list of roots."""
        target = self.start(*under, path, mode, str(depth))
        listed = [line.split()[1:] for line in iter(target.read_line, "ready")]
        wait_until(lambda: is_in_syscall(target.pid, EPOLL_WAIT if mode == "epoll" else READ), "it waits")
        # The instruction after clone has no unwind table, so the first thread must be past it too.
        wait_until(lambda: states(target.pid) == {"S"}, "all its threads sleep")
        return target, listed

    def assert_finishes(self, target, depth=DEPTH):
        """The sum is right only if every root was found and moved."""
        target.send()
        target.expect(f"sum {depth * (depth + 1) // 2 + depth + 1 + 4 + 4 + 8 + 16 + 32 + 64}")


class Live(Parked):
    @for_each(BUILDS)
    def test_roots_equal_the_collectors(self, build):
        target, listed = self.park(program(*build))
        self.assertEqual(len(listed), len(MAPPED))
        self.assertEqual(roots(stack(target.pid)), listed)
        self.assert_finishes(target)

    def test_maps_in_a_shared_library(self):
        mutator = llvm.compiled(llvm.source("Mutator"), llvm.OLDEST)
        target, listed = self.park(llvm.collected_library(mutator))
        self.assertEqual(len(listed), len(MAPPED))
        self.assertEqual(roots(stack(target.pid)), listed)

    def test_frames_without_a_record_are_unknown(self):
        target, _ = self.park(program(), "threads")
        frames = stack(target.pid)
        self.assertEqual([frame["name"] for frame in frames if "locals" in frame], MAPPED)
        unknown = {frame["name"] for frame in frames if frame.get("locals_unknown")}
        self.assertLessEqual({"park", "handle", "compare", "through_c", "run"}, unknown)
        self.assertTrue(all(("locals" in frame) != ("locals_unknown" in frame) for frame in frames))
        text = product.run("threads", target.pid, "--locals").stdout
        self.assertRegex(text, r"derived from \[rsp\+\d+\], offset 16")
        self.assertRegex(text, r"park\b.*\s*.*unknown")
        self.assertNotIn("0x200", product.run("threads", target.pid, "--json").stdout)

    def test_lines_of_a_unit_that_the_address_table_leaves_out(self):
        """LLVM writes no .debug_aranges."""
        whole = program(link=["-g"])
        with tempfile.TemporaryDirectory() as folder:
            output_of("objcopy", "--remove-section=.debug_aranges", whole, Path(folder, "bare"))
            lines = [{frame["name"]: frame["line"] for frame in stack(self.park(path)[0].pid)
                      if str(frame.get("file")).endswith("Collector.c")}
                     for path in (whole, Path(folder, "bare"))]
        self.assertIn("park", lines[0])
        self.assertEqual(lines[1], lines[0])

    def test_unwind_table_with_an_absurd_register(self):
        """libdw would make room for that many at each frame, so the table is given up."""
        park = "%rest = call i64 @park()"
        absurd = f'call void asm sideeffect ".cfi_undefined 1000000", ""() "gc-leaf-function"\n  {park}'
        target, _ = self.park(program(edit=lambda ir: ir.replace(park, absurd)), "still")
        names = [frame["name"] for frame in stack(target.pid, status=[product.INCOMPLETE])]
        self.assertEqual(names[1:3], ["park", "realigned"])

    def test_details_name_the_record(self):
        target, _ = self.park(program())
        offsets = {function["name"]: [record["offset"] for record in function["records"]]
                   for function in product.ask("stackmap", program(), "--limit", 0)["functions"]}
        mapped = [frame for frame in stack(target.pid, "--detailed") if "locals" in frame]
        self.assertEqual(len(mapped), len(MAPPED))
        for frame in mapped:
            self.assertIn(int(re.search(r"\+(0x\w+)", frame["note"])[1], 16), offsets[frame["name"]])

    def test_a_call_without_a_record_is_unknown_in_a_mapped_function(self):
        leaf = program(edit=lambda ir: ir.replace("call i64 @park()", 'call i64 @park() "gc-leaf-function"'))
        target, listed = self.park(leaf, "still")
        frames = stack(target.pid)
        self.assertEqual(roots(frames), listed)
        self.assertTrue(next(frame for frame in frames if frame["name"] == "realigned")["locals_unknown"])

    def test_stack_objects_are_listed(self):
        call = f"call {llvm.POINTER} @explicit({llvm.POINTER} inttoptr (i64 4660 to {llvm.POINTER}))"
        ir = llvm.source("Records") + f"define i64 @descend(i64) {{\n  {call}\n  ret i64 0\n}}\n"
        # Its collector could not read these records, so it waits in libc instead.
        ir = ir.replace("@park", "@pause")
        target = self.start(llvm.collected_program(llvm.compiled(ir, llvm.OLDEST)), "still", "0")
        wait_until(lambda: is_in_syscall(target.pid, "34"), "it pauses")
        root, on_stack = next(frame["locals"] for frame in stack(target.pid) if "locals" in frame)
        self.assertEqual(root["value"], hex(4660))
        self.assertIn("on the stack", on_stack["note"])
        with open(f"/proc/{target.pid}/mem", "rb") as memory:
            memory.seek(int(on_stack["value"], 16))
            self.assertEqual(int.from_bytes(memory.read(8), "little"), 4660)

    @for_each({"spilled": [], "in registers": IN_REGISTERS, "frame pointers": FRAME_POINTERS})
    def test_without_unwind_tables(self, flags):
        _, listed = self.park(program(flags=flags), "still")
        target, _ = self.park(program(flags=flags, edit=lambda ir: ir.replace(" uwtable", "")), "still")
        frames = stack(target.pid)
        self.assertEqual(roots(frames), listed)
        self.assertTrue(all("stack size" in frame["remark"] for frame in frames if "locals" in frame))

    def test_a_fragile_sleeper_is_left_alone(self):
        target, listed = self.park(program(), "epoll")
        text = product.run("threads", target.pid, "--locals", status=[product.INCOMPLETE]).stdout
        self.assertIn("stop the process first", text)
        self.assert_finishes(target)

        target, listed = self.park(program(), "epoll")
        target.stop()
        self.assertEqual(roots(stack(target.pid)), listed)

    def test_a_sleepers_frame_pointer_is_recovered(self):
        fixed_size = program(flags=FRAME_POINTERS, edit=lambda ir: re.sub("alloca i8.*", "alloca i8", ir))
        target, listed = self.park(fixed_size, "epoll")
        frames = stack(target.pid)
        self.assertEqual(roots(frames), listed)
        self.assertEqual([frame["name"] for frame in frames if "remark" in frame], ["realigned"])
        self.assert_finishes(target)

    def test_a_deep_stack_folds(self):
        target, _ = self.park(program(), "still", depth=20000)
        frames = product.ask("threads", target.pid)["groups"][0]["frames"]
        self.assertIn(("descend", 20001), [(frame.get("name"), frame["count"]) for frame in frames])

    def test_a_cyclic_chain_ends(self):
        target, _ = self.park(program(), "cyclic")
        self.assertIn("ends early", product.run("threads", target.pid, status=[product.INCOMPLETE]).stdout)

    def test_other_questions_point_to_threads(self):
        target, _ = self.park(program())
        for command in ("census", "retained"):
            self.assert_refused("threads --locals", command, target.pid)

    def test_every_question_copes_without_a_heap(self):
        target, _ = self.park(program())
        for command, *what in [["memory"], ["leaks"], ["why", "0x200000000"], ["show", "0x200000000"]]:
            product.run(command, target.pid, *what, status=[product.DONE, product.UNREADABLE])
        product.run(target.pid, status=[product.DONE, product.UNREADABLE])


class Recognition(Parked):
    def test_plain_stack_maps_are_no_runtime(self):
        ir = llvm.source("Records").partition("define i64 addrspace(1)* @explicit")[0]
        ir += "define i64 @descend(i64) {\n  %r = call i64 @park()\n  ret i64 %r\n}\n"
        target, _ = self.park(llvm.collected_program(llvm.compiled(ir, llvm.OLDEST)), "still")
        self.assert_refused("not running a supported runtime", "threads", target.pid)

    def test_an_unknown_version_is_refused(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        output_of("objcopy", "-O", "binary", "--only-section=.llvm_stackmaps", program(), folder / "section")
        section = (folder / "section").read_bytes()
        changed = Path(shutil.copy(program(), folder))
        changed.write_bytes(changed.read_bytes().replace(section, b"\4" + section[1:]))
        target, _ = self.park(changed)
        self.assert_refused("version 4", "threads", target.pid)


class Cores(Parked):
    @for_each({"position-independent": [], "fixed": ["-no-pie"]})
    def test_kernel_core(self, link):
        if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
            self.skipTest("the kernel does not write cores to the working folder")
        target, listed = self.park(program(flags=IN_REGISTERS, link=link), "threads",
                                   under=["prlimit", "--core=unlimited"])
        target.process.send_signal(signal.SIGABRT)
        target.process.wait(PATIENCE)
        self.assertEqual(roots(stack(next(target.folder.glob("core*")))), listed)

    def test_gdb_core(self):
        if not shutil.which("gcore"):
            self.skipTest("gdb is not installed")
        target, listed = self.park(program())
        output_of("gcore", "-o", target.folder / "core", str(target.pid))
        self.assertEqual(roots(stack(target.folder / f"core.{target.pid}")), listed)
