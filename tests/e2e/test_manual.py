"""Every heapwright command in README.md, docs/ and --help works as it is written."""

import json
import os
import re
import shutil
from functools import cached_property

from tests.e2e import ghc_debug, manual
from tests.e2e.ghc_debug_stub import Stub, list_program
from tests.e2e.saved import SavedCase, gcore
from tests.harness import build, llvm, product
from tests.harness.build import output_of
from tests.harness.case import for_each
from tests.harness.process import states, wait_until

PAGES = {name: name for name, path in manual.PAGES.items() if manual.commands(path.read_text())}
PID = "4242|PID|TARGET"
TEXTS = {"questions.sql": "SELECT count(*) FROM objects;\n", "big.sh": "#!/bin/sh\n"}
OPTIONS_OF_OTHER_TOOLS = {"--gc-sections", "--offline"}


class ManualCase(SavedCase):
    """Gives a line the files and processes that it names, each made when it is first needed."""
    page = ""

    def start_until_ready(self, *command):
        target = self.start(*command)
        said = list(iter(target.read_line, "ready"))
        wait_until(lambda: states(target.pid) == {"S"}, "it sleeps")
        return target, said

    def mutator(self):
        return llvm.compiled(llvm.source("Mutator"), llvm.OLDEST)

    @cached_property
    def program(self):
        # A name that no other test's process has.
        return shutil.copy(build.haskell("Manual", "-g"), self.folder / f"shop-{os.getpid()}")

    @cached_property
    def scene(self):
        """The page's process, and what stands for the names on the page."""
        if self.page == "ddc":
            target = self.start(build.c("Discus", "-DLAYOUT=2019"), "10")
            root = hex(int(target.read_numbers()["zoo"]))
            return target, {"0x*|Main.Root": root}
        if self.page == "mercury":
            program = build.c("Mercury", "-DGRADE=MR_grade_v19_none_gc_tags3_ubf_debug12_ubi64",
                              "-fno-strict-aliasing", "-lgc")
            return self.start_until_ready(program, "read", "10")[0], {}
        if self.page == "llvm":
            return self.start_until_ready(llvm.collected_program(self.mutator()), "read", "5")[0], {}
        target = self.start_idle(self.program)
        (array,), = product.ask("query", target.pid, "SELECT address FROM objects('ARR_WORDS') "
                                "ORDER BY bytes DESC LIMIT 1")["rows"]
        return target, {"shop|my-server": os.path.basename(self.program), "0x*|ADDRESS": array,
                        "'Shop.*'": "Main.*", "WHAT": "Order", "THREAD": 17, "FILE": "file.html",
                        "COMMAND": "census", "8642": 0, "/var/lib/systemd/coredump/*": "core.zst",
                        "80%": "1G"}  # there may be no cgroup limit to take a part of

    @cached_property
    def core(self):
        return gcore(self.scene[0])

    def make(self, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "core.zst":
            output_of("zstd", "-1", self.core, "-o", path)
        elif name.startswith("core"):
            path.symlink_to(self.core)
        elif "ghc-debug" in name or (name.endswith(".snapshot") and self.page == "ghc-debug"):
            path.write_bytes(ghc_debug.list_snapshot(100))
        elif re.search(r"\.(snapshot|heap)", name):
            self.save(self.scene[0].pid, name)
        elif name in ("shop", "my-program"):
            path.symlink_to(self.program)
        elif name in ("mutator.o", "program"):
            path.symlink_to(self.mutator())
        elif name == "libjit.so":
            path.symlink_to(llvm.collected_program(self.mutator(), ["-shared", "-fPIC"]))
        elif name == "section.bin":
            output_of("objcopy", f"--dump-section=.llvm_stackmaps={path}", self.mutator(), "/dev/null")
        elif name.endswith(("-root", ".zfunc")):
            path.mkdir()
        else:
            path.write_text(TEXTS[name])

    INPUTS = re.compile(r"(?<=~/)\.local\S+|\.zfunc|\b(?:core(?:\.4242)?|\w+\.snapshot|shop\.heap(?:\.zst)?"
                        r"|shop|my-program|mutator\.o|libjit\.so|section\.bin|\w+-root|questions\.sql|big\.sh"
                        r"|(?<=stackmap )program)\b")

    def outcome(self, line):
        target, real = self.scene
        implied = ["core"] * line.count("coredumpctl") + ["core.zst"] * line.count("/coredump/")
        for name in self.INPUTS.findall(line) + implied:
            if not (self.folder / name).exists():
                self.make(name)
        real, stub = {PID: target.pid, **real}, None
        if kind := re.search(r"\b(unix|tcp):", line):
            stub = Stub(list_program(1000), str(target.folder / "socket") if kind[1] == "unix" else None)
            real[f"{kind[1]}:*"] = stub.name
        done = manual.run(line, self.folder, real)
        if stub and not done.returncode:
            self.assertEqual(stub.outcome(), [])
        return done

    def assert_all_work(self, lines):
        self.assertTrue(lines)
        outcomes = {line: self.outcome(line) for line in lines}
        self.assertEqual("".join(f"$ {line}\n{done.stderr}status {done.returncode}\n"
                                 for line, done in outcomes.items() if done.returncode), "")


class Commands(ManualCase):
    @for_each(PAGES)
    def test_on_page(self, page):
        self.page = page
        self.assert_all_work(manual.commands(manual.PAGES[page].read_text()))

    def test_in_help(self):
        self.assert_all_work([line for name in ["", *manual.COMMANDS] for line in manual.examples(name)])

    def test_mistakes_are_found(self):
        page = ("Run `heapwright censsu 4242`, or\n\n    heapwright census 4242 --by colour | cat\n\n"
                "```sh\nssh host heapwright why shop Ordre\nheapwright explore 4242 --prot 1\n"
                "source <(heapwright --generate fish)\nheapwright check 4242 --max-life 1G\n```\n"
                "```\n$ heapwright watch 4242 --duration 10x\nheapwright says\n```\n")
        outcomes = map(self.outcome, manual.commands(page))
        self.assertEqual([(done.returncode > 0, done.stderr[:11]) for done in outcomes],
                         [(True, "heapwright:")] * 7)

    def test_every_value_that_completion_offers(self):
        script = product.run("--generate", "bash").stdout
        operands = {"census": "4242", "export": "4242 -o out", "profile": "4242 -o out", "*": "",
                    "stackmap": "section.bin"}
        lines = [f"heapwright {command.strip('*')} {operands[command]} {option} {value}"
                 for command, case in re.findall(r"(?ms)^    ([a-z*]+)\)\n(.*?);;", script)
                 for option, values in re.findall(r"!= (--\S+) .* words='(.*)'", case)
                 for value in values.split()]
        self.assertGreater(len(lines), 15)
        # Some keys need another build of the program, but none is unknown.
        self.assertEqual([line for line in lines if self.outcome(line).returncode == product.USAGE], [])


class Text(ManualCase):
    def test_json_keys(self):
        rows = re.findall(r"(?m)^\| `(heapwright .*?)` \| (.*) \|$", manual.PAGES["json"].read_text())
        self.assertGreater(len(rows), 5)
        for line, cell in rows:
            answer = json.loads(self.outcome(f"{line} --json").stdout)
            for key, *inner in (re.findall(r"\w+", span) for span in manual.spans(cell)):
                value = answer[key][0] if inner and isinstance(answer[key], list) else answer[key]
                self.assertEqual([name for name in inner if name not in value], [], f"{line}: {key}")

    def test_kinds_of_target_that_each_command_takes(self):
        operands = {"why": "'*'", "show": "'*'", "check": "--max-live 1G", "diff": "old.snapshot",
                    "snapshot": "-o out", "query": "'SELECT 1'", "export": "-o out.html"}
        kinds = ["4242", "core", "new.snapshot", "~/.local/ghc-debug"]
        stated = {f"heapwright {command} {kind} {operands.get(command, '')}": answer == "yes"
                  for commands, *answers in re.findall(r"(?m)^\| (.*)" + r" \| (yes|no)" * len(kinds),
                                                       manual.PAGES["commands"].read_text())
                  for command in manual.spans(commands) for kind, answer in zip(kinds, answers)}
        self.assertEqual(len(stated), len(kinds) * len(set(manual.COMMANDS) - {"run", "stackmap"}))
        self.assertEqual({line: not self.outcome(line).returncode for line in stated}, stated)

    def test_options_in_prose_exist(self):
        known = {command: set(re.findall(r"(?m)^  (?:-., )?(--[a-z-]+)", manual.help_of(command)))
                 for command in ["", *manual.COMMANDS]}
        anywhere = set().union(OPTIONS_OF_OTHER_TOOLS, *known.values())
        wrong = []
        for name, path in manual.PAGES.items():
            for span in manual.spans(path.read_text()):
                first = span.split()[0]
                if first in known or re.match(r"--?[a-z]", first):
                    wrong += [(name, span) for option in re.findall(r"(?<!\S)--[a-z-]+", span)
                              if option not in known.get(first, anywhere)]
        self.assertEqual(wrong, [])

    def test_links_lead_somewhere_and_readme_lists_every_page(self):
        for name, path in manual.PAGES.items():
            links = re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", path.read_text())
            for file, anchor in links:
                linked = path.parent / file if file else path
                self.assertTrue(linked.exists(), f"{name}: {file}")
                if anchor:
                    headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                    anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                    self.assertIn(anchor, anchors)
            if name != "README":
                self.assertIn(f"(docs/{name}.md", manual.PAGES["README"].read_text())
