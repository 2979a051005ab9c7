"""A target in other namespaces, whose files are not ours."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.e2e.saved import SavedCase
from tests.harness import build, product
from tests.harness.case import for_each
from tests.harness.process import states, wait_until

CONTAINER = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

# The program and its C library exist only on a file system that the container alone has.
SCRIPT = 'mount -t tmpfs none "$1" && cp "$2" "$1/app" && cp "$3" "$1" && LD_LIBRARY_PATH="$1" exec "$1/app"'


class Containers(SavedCase):
    def setUp(self):
        super().setUp()
        self.program = build.haskell("Holders")
        self.reference = self.start_idle(self.program)
        self.expected = product.column(product.census(self.reference.pid), "objects")

    def start_container(self):
        if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
            self.skipTest("namespaces cannot be made here")
        maps = Path(f"/proc/{self.reference.pid}/maps").read_text().split()
        libc = next(word for word in maps if "/libc.so" in word)
        outer = self.start_ready(*CONTAINER, "sh", "-c", SCRIPT, "sh", self.folder, self.program, libc)
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        wait_until(lambda: states(pid) == {"S"}, "it sleeps")
        self.assertEqual(os.listdir(self.folder), [])
        return pid, Path(f"/proc/{pid}/root{self.folder}")

    def assert_reads(self, target, **options):
        objects = product.column(product.census(target, **options), "objects")
        ours = {name: count for name, count in self.expected.items() if name.startswith("Main.")}
        self.assertEqual({name: objects.get(name) for name in ours}, ours)

    @for_each({fate: fate for fate in ["kept", "deleted", "replaced"]})
    def test_from_the_host_with_its_files(self, fate):
        pid, inside = self.start_container()
        for file in inside.iterdir() if fate != "kept" else []:
            file.unlink()
            if fate == "replaced":
                shutil.copy("/bin/true", file)
        self.assert_reads(pid)
        self.assert_reads(pid, under=["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"])
        product.run("snapshot", pid, "-o", self.folder / "saved")
        self.assert_reads(self.folder / "saved")

    def test_from_a_sidecar(self):
        pid, _ = self.start_container()
        sidecar = ["nsenter", "--target", str(pid), "--pid", "unshare", "--mount", "--mount-proc"]
        self.assert_reads(1, under=sidecar)
        self.assert_reads("app", under=sidecar)

    def test_without_process_vm_readv(self):
        self.assert_reads(self.reference.pid, under=[build.c("deny_ptrace", "-DALLOW_PTRACE")])
