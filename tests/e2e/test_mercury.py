"""Running Mercury programs, as far as a hand-made engine in a real Boehm heap can stand for one."""

import re

from tests.harness import build, product
from tests.harness.build import output_of
from tests.harness.case import Case, for_each
from tests.harness.process import is_in_syscall, wait_until

LENGTH = 500
READ, EPOLL_WAIT = "0", "232"
NONE = "v19_none_gc_tags3_ubf_debug12_ubi64"
REG = "v19_reg_gc_trseg1_tags3_ubf_debug12_stseg_ubi64"
BUILDS = {"position independent": (NONE, "-O2"), "unoptimised": (NONE, "-O0"),
          "registers": (REG, "-DREGISTERS"),
          "stripped and fixed": (REG, "-DREGISTERS", "-O2", "-s", "-no-pie", "-fno-pie")}
CALLS = [("pred p.wait/0-0 (det)", 40), ("pred p.search/1-0 (nondet)", 30),
         ("func p.shallow/1-1 {q} (det)", 20), ("__Unify__ for p.zoo/0-0 (semidet)", None),
         ("pred p.main/2-0 (det)", 10)]
WITHOUT_LAYOUTS = ("v19_none_gc_tags3_ubf_ubi64", "-DNO_LAYOUTS")


def frames(answer):
    group, = answer["groups"]
    return group["frames"]


def calls(target, **status):
    return [(frame["name"], frame.get("line")) for frame in frames(product.ask("threads", target, **status))]


class MercuryCase(Case):
    def launch(self, grade=NONE, *flags, mode="read", collector="-lgc"):
        program = build.c("Mercury", f"-DGRADE=MR_grade_{grade}", "-fno-strict-aliasing", *flags, collector)
        target = self.start(program, mode, str(LENGTH))
        self.made = target.read_numbers()
        target.expect("ready")
        wait_until(lambda: is_in_syscall(target.pid, EPOLL_WAIT if mode == "epoll" else READ), "it waits")
        return target


class Running(MercuryCase):
    @for_each(BUILDS)
    def test_labels_come_from_the_code_and_cells_from_their_types(self, flags):
        target = self.launch(*flags)
        self.assertEqual(calls(target.pid), CALLS)
        census = product.census(target.pid)
        self.assertEqual(census["total"], self.made)
        self.assertEqual(product.column(census, "objects"),
                         {"string": LENGTH + 3, "list.[|]": LENGTH + 5, "p.packed": 1, "p.some": 1,
                          "array.array": 1, "tuple": 1})

    def test_a_core_and_a_snapshot_answer_alike(self):
        target = self.launch(*BUILDS["stripped and fixed"])
        output_of("gcore", "-o", target.folder / "core", str(target.pid))
        product.run("snapshot", target.pid, "-o", target.folder / "saved")
        for path in target.folder / f"core.{target.pid}", target.folder / "saved":
            self.assertEqual(calls(path), CALLS)
            self.assertEqual(product.census(path)["total"], self.made)

    def test_an_address_within_a_cell_means_that_cell(self):
        pid = self.launch().pid
        cell = product.ask("show", pid, "p.packed")["values"][0]["address"]
        path, = product.ask("why", pid, hex(int(cell, 16) + 8))["paths"]
        self.assertEqual(path["steps"][-1]["address"], cell)

    def test_variables_are_typed_terms(self):
        main = frames(product.ask("threads", self.launch().pid, "--locals"))[-1]
        found = {slot["name"]: (slot["type"], slot["preview"]) for slot in main["locals"]}
        self.assertEqual(list(found), ["List", "Zoo", "STATE_VARIABLE_Other_2"])
        self.assertRegex(found["List"][1], r'^\["item 0", "item 1", ')
        self.assertEqual(found["STATE_VARIABLE_Other_2"], ("int", "42"))
        kind, text = found["Zoo"]
        self.assertEqual(kind, "list.list(p.zoo)")
        self.assertRegex(text, re.escape("""[small(blue, -3), packed(green, "item 7", 65000, 'λ'), """
                                         """some(["item 0"], wrap(array([1.5, 0.1]))), direct({-5, "\\"""))

    def test_the_chain_goes_on_past_an_exception_handler(self):
        handler = ("pred exception.builtin_catch/3-0 (nondet)", None)
        self.assertEqual(calls(self.launch(mode="caught").pid), [*CALLS[:2], handler, *CALLS[2:]])

    def test_an_initialiser_is_not_taken_for_the_runtimes_frame(self):
        target = self.launch(mode="initialiser")
        self.assertEqual(calls(target.pid), [*CALLS, ("pred p.start/0-0 (det)", None)])

    @for_each({"shared collector": "-lgc", "linked collector": "-l:libgc.a"})
    def test_mutables_and_other_contexts_are_roots(self, collector):
        answer = product.ask("retained", self.launch(mode="elsewhere", collector=collector).pid)
        held = product.column(answer, "retained")
        self.assertEqual(held["other stacks and uncollectable memory"], LENGTH * (16 + 32))
        # A collector that is linked in keeps up to a block of free cells of each size among the globals.
        self.assertIn(held["mutables, tables and other globals"] - 2 * LENGTH * (16 + 32),
                      range(1 if collector == "-lgc" else 4 * 4096))
        self.assertIn("has spawned", " ".join(answer["target"]["notes"]))

    def test_invalid_numbers_are_not_shown(self):
        answer = product.ask("threads", self.launch().pid, "--detailed")
        self.assertEqual([(frame.get("event"), frame.get("call")) for frame in frames(answer)],
                         [(70, 7), (40, 4), (None, None), (None, None), (10, 1)])

    def test_side_branches_are_shown_and_are_roots(self):
        target = self.launch()
        points = frames(product.ask("threads", target.pid, "--choice-points", "--locals"))
        self.assertEqual([(point.get("remark"), point.get("line")) for point in points],
                         [("terminal top of a side branch", None), ("top of a side branch", 31),
                          ("on the main branch", 30), (None, None)])
        variable, = points[1]["locals"]
        self.assertEqual(variable["preview"], '"item -1"')
        path, = product.ask("why", target.pid, variable["value"])["paths"]
        self.assertEqual(path["steps"][0]["name"], "Other in pred p.search/1-0 (nondet), on a side branch")

    def test_a_term_belongs_to_the_outermost_frame_that_holds_it(self):
        largest = product.ask("retained", self.launch().pid)["rows"][0]
        self.assertEqual((largest["name"], largest["retained"]),
                         ("List in pred p.main/2-0 (det)", LENGTH * (16 + 32)))

    def test_memory_tells_live_cells_from_garbage_and_stacks(self):
        answer = product.ask("memory", self.launch().pid)
        rows = product.column(answer, "bytes")
        self.assertEqual(sum(rows.values()), answer["resident"])
        self.assertEqual(rows["live objects"], self.made["bytes"])
        self.assertGreaterEqual(rows["garbage"], 1000 * 32)
        self.assertIn(rows["runtime stacks"], range(1, 2 * 65536 + 1))

    def test_a_sleeper_is_left_alone_and_the_answer_says_so(self):
        target = self.launch(*BUILDS["registers"], mode="epoll")
        self.assertIn("kill -STOP", product.run("threads", target.pid, status=[product.INCOMPLETE]).stdout)
        target.stop()
        self.assertEqual(calls(target.pid), CALLS)

    @for_each({"none.gc": WITHOUT_LAYOUTS, "hlc.gc": ("v19_hlc_gc_tags3_ubf_ubi64", "-DNO_LAYOUTS")})
    def test_a_grade_without_layouts_is_named(self, flags):
        target = self.launch(*flags)
        about = product.ask(target.pid)["target"]
        self.assertEqual(about["version"], flags[0].split("_")[1] + ".gc")
        self.assertRegex(" ".join(about["notes"]), f"Grade {about['version']} has no .* asm_fast.gc.debug")
        self.assertIn("wait_i1", dict(calls(target.pid)))

    def test_without_layouts_cells_are_found_conservatively(self):
        census = product.census(self.launch(*WITHOUT_LAYOUTS).pid)
        self.assertEqual(product.column(census, "bytes"), {"untyped": self.made["bytes"]})


class Damaged(MercuryCase):
    @for_each({"grade": "v18_none_gc_tags3_ubf_debug12", "trace": "v19_none_gc_tags3_ubf_debug13"})
    def test_an_unknown_version_is_refused_by_name(self, grade):
        self.assert_refused(f"unknown version.*MR_grade_{grade}", "threads", self.launch(grade).pid)

    def test_a_cyclic_list_of_segments_is_refused(self):
        self.assert_refused("segments .* damaged", "threads", self.launch(mode="cyclic-segments").pid)

    def test_a_ring_of_constants_ends(self):
        answer = product.ask("show", self.launch(mode="cyclic-constant").pid, "list", "--width", 0,
                             "--limit", 0)
        self.assertTrue(any('"again" | X' in value["text"] or "X1 | X" in value["text"]
                            for value in answer["values"]))

    @for_each({"calls": ("cyclic-calls", "call chain ends early"),
               "choices": ("cyclic-choices", "nondet stack ends early"),
               "term": ("wild-term", "could not be read"), "type": ("cyclic-type", "could not be read")})
    def test_damage_is_reported(self, case):
        mode, reason = case
        target = self.launch(mode=mode)
        for options in [], ["--choice-points"]:
            done = product.run("threads", target.pid, "--locals", *options, status=[product.INCOMPLETE])
            self.assertIn(reason, done.stdout)
