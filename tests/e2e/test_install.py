"""What is installed and packaged from a clone of HEAD works outside the checkout, with the clone gone."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from tests.harness import build, product
from tests.harness.build import ROOT, output_of
from tests.harness.case import QUICK, Case, for_each
from tests.harness.process import PATIENCE

PREFIX = "opt/heap"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"]

# Types a line and a tab into an interactive zsh, and prints the line as completed.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e"
zpty -w shell 'tell() { print -r -- "<<$BUFFER>""> "; exit }; zle -N tell; bindkey ^T tell; echo set$?'
zpty -r shell text '*set0*'
zpty -w -n shell "$2"$'\t\C-t'
zpty -r shell text '*>> *'
print -r -- "${${text##*<<}%%>>*}"
"""
BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_heapwright "$1" "${@: -1}" "${@: -2:1}"
echo "${COMPREPLY[@]}"
"""


def make_from_clone(output):
    shutil.rmtree(output, ignore_errors=True)
    with tempfile.TemporaryDirectory() as clone:
        output_of("git", "clone", "--depth=1", ROOT.as_uri(), clone)
        # Unoptimised, which takes a third of the time.
        make = ["env", "-u", "MAKEFLAGS", "make", "-C", clone, "BUILD=build",
                "CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=None"]
        output_of(*make, "install", f"PREFIX=/{PREFIX}", f"DESTDIR={output}")
        output_of(*make, "package")
        shutil.copy(f"{clone}/build/heapwright-static.map", output)
        for package in Path(clone, "build/packages").iterdir():
            shutil.copy(package, output / ("package.deb" if package.suffix == ".deb" else "static"))


@unittest.skipIf(QUICK, "installing is not tested in a quick run")
@unittest.skipUnless((ROOT / ".git").exists() and shutil.which("dpkg"), "packaging takes git and dpkg")
class Installed(Case):
    def setUp(self):
        cache = build.CACHE / "installed"
        head = output_of("git", "-C", ROOT, "rev-parse", "HEAD")
        self.folder = Path(tempfile.mkdtemp(prefix="heapwright-"))
        self.addCleanup(shutil.rmtree, self.folder)
        shutil.copytree(build._cached(cache, cache / head, make_from_clone), self.folder, symlinks=True,
                        dirs_exist_ok=True)
        self.folder.chmod(0o755)
        self.prefix = self.folder / PREFIX

    def start_shop(self, *launcher):
        program = shutil.copy(build.haskell(ROOT / "examples/Shop.hs", "-optl-s"), self.folder)
        return self.start_ready(*launcher, program).pid

    def assert_diagnoses(self, binary, pid, under=()):
        with mock.patch.object(product, "BINARY", binary):
            self.assertIn("Session", product.run(pid, under=under, cwd="/").stdout)
            objects = product.column(product.census(pid, under=under, cwd="/"), "objects")
        self.assertEqual(objects["Main.Session"], 200000)

    def shell(self, script):
        paths = [f"PKG_CONFIG_PATH={self.prefix}/lib/pkgconfig", f"LD_LIBRARY_PATH={self.prefix}/lib"]
        return output_of("env", "-C", self.folder, *paths, "sh", "-ec", script)

    def test_unprivileged_user_on_their_own_process(self):
        user = NOBODY if os.geteuid() == 0 else []
        self.assert_diagnoses(self.prefix / "bin/heapwright", self.start_shop(*user), user)

    def test_deb(self):
        self.shell("dpkg-deb --extract package.deb root")
        self.assert_diagnoses(self.folder / "root/usr/bin/heapwright", self.start_shop())
        notices = (self.folder / "root/usr/share/doc/heapwright/copyright").read_text()
        depends = re.findall(r"(?:^|, )([^ ,]+)", self.shell("dpkg-deb --field package.deb Depends"))
        self.assertIn("libc6", depends)
        for package in [*depends, "node-d3-hierarchy"]:
            self.assertTrue(Path(f"/usr/share/doc/{package}/copyright").read_text() in notices, package)

    def test_static_executable_in_an_empty_root(self):
        if subprocess.run(["unshare", "--mount-proc", "true"], capture_output=True).returncode:
            self.skipTest("namespaces cannot be made here")
        root, pid = self.folder / "empty", self.start_shop()
        (root / "proc").mkdir(parents=True)
        shutil.copy(self.folder / "static", root)
        self.assert_diagnoses("/static", pid, ["unshare", f"--root={root}", "--mount-proc"])
        output_of("unshare", f"--root={root}", "--mount-proc", "/static", "snapshot", str(pid), "-o", "a.zst")
        self.assert_diagnoses(product.BINARY, root / "a.zst")

    def test_static_executable_has_a_notice_for_each_archive_that_the_linker_used(self):
        notices = self.shell("./static --generate notices")
        used = set(re.findall(r"(?m)^(/usr/\S+\.a)\(", (self.folder / "heapwright-static.map").read_text()))
        self.assertGreater(len(used), 10)
        for line in output_of("dpkg-query", "-S", *map(os.path.realpath, used)).splitlines():
            text = Path(f"/usr/share/doc/{line.split(':')[0]}/copyright").read_text()
            self.assertTrue(text in notices, line)
        self.assertTrue("GNU LESSER GENERAL PUBLIC LICENSE" in notices)

    def test_libraries_export_what_the_header_declares(self):
        self.shell("echo '#include <heapwright.h>' > all.c; flags=$(pkg-config --cflags heapwright);"
                   "cc $flags -fsyntax-only -aux-info declared all.c; c++ $flags -fsyntax-only all.c")
        declared = set(re.findall(r"extern [^(]*\b(hw_\w+) \(", (self.folder / "declared").read_text()))
        self.assertIn("hw_open", declared)
        for option, suffix in ("--dynamic", "so"), ("--extern-only", "a"):
            listing = output_of("nm", "--defined-only", option, self.prefix / f"lib/libheapwright.{suffix}")
            self.assertEqual(set(re.findall(r"(?m)^\w+ \w (\S+)", listing)), declared)

    def test_example_in_the_manual(self):
        page = (self.prefix / "share/doc/heapwright/library.md").read_text()
        (self.folder / "largest.c").write_text(re.search(r"(?s)```c\n(.*?)```", page)[1])
        pid = self.start_shop()
        rows = product.ask("census", pid, "--limit", 5)["rows"]
        for command, is_shared in zip(re.findall(r"(?m)^cc .*", page), [True, False], strict=True):
            self.shell(command)
            self.assertEqual("libheapwright" in self.shell("objdump -p largest"), is_shared)
            self.assertEqual(self.shell(f"./largest {pid}").splitlines(),
                             [f"{row['bytes']} {row['name']}" for row in rows])

    def test_manual_page_has_every_option_and_example(self):
        done = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=200n",
                               self.prefix / "share/man/man1/heapwright.1"], capture_output=True, text=True)
        self.assertEqual(done.stderr, "")
        for source in (ROOT / "src/cli/commands").glob("*.c"):
            text = product.run(*{source.stem} - {"overview"}, "--help").stdout
            for wanted in re.findall(r"--[a-z-]+|(?<=\n  )heapwright .*", text):
                self.assertIn(wanted, done.stdout)

    @for_each({"command": ("cens", "census"), "option": ("census 1 --und", "census 1 --under"),
               "common_option": ("--json why --sysr", "--json why --sysroot"),
               "value": ("export 1 --format heaps", "export 1 --format heapsnapshot"),
               "value_after_a_comma": ("census 1 --by kind,cos", "census 1 --by kind,cost-centre"),
               "value_of_another_command": ("profile 1 --format heaps", "profile 1 --format heaps"),
               "program_to_run": ("run -- dpkg-shlibd", "run -- dpkg-shlibdeps"),
               "option_of_another_command": ("why 1 --und", "why 1 --und")})
    def test_completion_of(self, case):
        typed, completed = (f"heapwright {words}" for words in case)
        offers = output_of("bash", "-c", BASH, "bash",
                           self.prefix / "share/bash-completion/completions/heapwright", *typed.split())
        self.assertEqual(set(offers.split()), set(completed.split()) - set(typed.split()))
        line = output_of("timeout", str(PATIENCE), "zsh", "-fc", ZSH, "zsh",
                         self.prefix / "share/zsh/site-functions", typed)
        self.assertEqual(line.rstrip("= "), completed)
