"""Runs Debian's arm64 programs on Debian's arm64 kernel, in an emulator. Installs nothing on this machine."""

import functools
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

from tests.harness.build import CACHE, ROOT, output_of

FOLDER = CACHE / "arm64"
STATE = FOLDER / "apt"
EMULATOR = "qemu-system-aarch64"
PATIENCE = 600

# What the script leaves in /out comes back as an archive on the only disk.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /dev /out
mount -t proc proc /proc
mount -t devtmpfs dev /dev
depmod && modprobe -a virtio_pci virtio_blk
cd /out
sh /script
tar cf /dev/vda .
sync
poweroff -f
"""


def _apt(tool: str, *words: str | Path) -> str:
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::State": STATE,
                "Dir::State::status": STATE / "status", "Dir::Cache": STATE, "APT::Sandbox::User": "root"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    return output_of("env", "-C", STATE, tool, "-q", *options, *words)


@functools.cache
def _update() -> None:
    for part in "lists", "archives":
        (STATE / part / "partial").mkdir(parents=True, exist_ok=True)
    (STATE / "status").touch()
    _apt("apt-get", "update")


def unpacked(name: str, *packages: str, with_dependencies: bool = True) -> Path:
    root = FOLDER / name
    if not root.exists():
        _update()
        if with_dependencies:
            plan = _apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
            packages = tuple(line.split()[1] for line in plan.splitlines() if line.startswith("Inst "))
        _apt("apt-get", "download", *packages)
        partial = root.with_suffix(".partial")
        for package in packages:
            archive = next(STATE.glob(f"{package}_*.deb"))
            output_of("dpkg-deb", "-x", archive, partial)
        for link in [file for file in partial.rglob("*") if file.is_symlink()]:
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(partial / target.relative_to("/"), link.parent))
        partial.rename(root)
    return root


def _kernel() -> Path:
    if (FOLDER / "kernel").exists():
        return FOLDER / "kernel"
    _update()
    package = _apt("apt-cache", "depends", "linux-image-cloud-arm64").split("Depends: ")[1].split()[0]
    return unpacked("kernel", package, with_dependencies=False)


def heapwright() -> dict[str, Path]:
    """Cross-builds it. Gives the files that it needs to run, by their names in the emulator."""
    wanted = re.findall(r"^build: .*", (ROOT / "scripts/packages.txt").read_text(), re.MULTILINE)
    root = unpacked("libraries", "libc6-dev", "libgcc-12-dev", *re.findall(r"\S+-dev", " ".join(wanted)))
    build = FOLDER / "build"
    settings = {"SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": "aarch64", "C_COMPILER": "clang", "SYSROOT": root,
                "C_COMPILER_TARGET": "aarch64-linux-gnu", "EXE_LINKER_FLAGS": "-fuse-ld=lld",
                "SHARED_LINKER_FLAGS": "-fuse-ld=lld", "BUILD_TYPE": "None"}
    output_of("env", f"PKG_CONFIG_SYSROOT_DIR={root}",
              f"PKG_CONFIG_LIBDIR={root}/usr/lib/aarch64-linux-gnu/pkgconfig:{root}/usr/share/pkgconfig",
              "cmake", "-S", ROOT, "-B", build,
              *(f"-DCMAKE_{name}={value}" for name, value in settings.items()))
    output_of("cmake", "--build", build, "--target", "heapwright", "--parallel", "2")
    libraries = {f"lib/{file.name}": file.resolve() for file in root.glob("**/aarch64-linux-gnu/lib*.so.*")}
    return {**libraries, "bin/heapwright": build / "heapwright"}


def _write_cpio(path: Path, files: Mapping[str, Path]) -> None:
    with open(path, "wb") as out:
        for number, (name, file) in enumerate([*sorted(files.items()), ("TRAILER!!!", path.parent)], 1):
            body = (os.readlink(file).encode() if file.is_symlink() else
                    b"" if file.is_dir() else file.read_bytes())
            fields = [number, file.lstat().st_mode, 0, 0, 1, 0, len(body), 0, 0, 0, 0,
                      len(name.encode()) + 1, 0]
            for part in b"070701" + b"%08x" * 13 % tuple(fields) + name.encode() + b"\0", body:
                out.write(part)
                out.write(bytes(-len(part) % 4))


def run(root: Path, script: str, folder: Path, extras: Mapping[str, Path] = {}) -> Path:
    """Boots with `root` and `extras` as the files, runs a shell script, and returns its working folder."""
    kernel = _kernel()
    files = {str(file.relative_to(root)): file for file in root.rglob("*")}
    for module in kernel.rglob("virtio*.ko*"):
        name = module.relative_to(kernel)
        files |= {str(part): kernel / part for part in [name, *list(name.parents)[:-1]]}
    for program, text in ("init", INIT), ("script", script):
        files[program] = folder / program
        files[program].write_text(text)
        files[program].chmod(0o755)
    _write_cpio(folder / "initrd", {**files, **extras})
    with open(folder / "disk", "wb") as disk:
        disk.truncate(1 << 30)
    with open(folder / "console", "wb") as console:
        subprocess.run([EMULATOR, "-M", "virt", "-cpu", "cortex-a72", "-m", "3000", "-nographic",
                        "-no-reboot", "-nic", "none",
                        "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", "initrd",
                        "-append", "quiet panic=-1", "-drive", "file=disk,format=raw,if=none,id=out",
                        "-device", "virtio-blk-pci,drive=out,romfile="], cwd=folder, stdin=subprocess.DEVNULL,
                       stdout=console, check=True, timeout=PATIENCE)
    shutil.rmtree(folder / "out", ignore_errors=True)
    with tarfile.open(folder / "disk") as archive:
        archive.extractall(folder / "out")
    if not (folder / "out").exists():
        raise RuntimeError((folder / "console").read_text())
    for scratch in "initrd", "disk":
        (folder / scratch).unlink()
    return folder / "out"
