"""Makes each fuzz target's seeds from real programs, and from the fixtures where those are present."""

import re
import shutil
import struct
import subprocess
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.e2e import ghc_debug, ghc_debug_stub, saved
from tests.harness import build, llvm, product
from tests.harness.case import QUICK
from tests.harness.process import Target, states, wait_until

FIXTURES = build.ROOT.parent / "shared/fixtures"
NEWEST_GHC = build.OTHER_GHCS[-1]
# With no timer, every run lays its heap out alike.
STILL = ["+RTS", "-V0", "-A128k"]
SHRUNK = {"8000]": "1008]", "200000#": "200#", "199999#": "199#", ") 40000": ") 5000"}

Seeds = Iterator[tuple[str, bytes]]


@contextmanager
def running(*command: str | Path, until: str = "ready") -> Iterator[Target]:
    with Target(*command) as target:
        while not target.read_line().startswith(until):
            pass
        wait_until(lambda: states(target.pid) <= {"S", "T"}, "it rests")
        yield target


def snapshot(target: object, *options: object) -> bytes:
    done = subprocess.run(product.command("snapshot", target, "-o", "-", *options), capture_output=True)
    if done.returncode not in (product.DONE, product.INCOMPLETE):
        raise RuntimeError(done.stderr.decode())
    return done.stdout


def snapshot_of(*command: str | Path, until: str = "ready", options: tuple[str, ...] = ()) -> bytes:
    with running(*command, until=until) as target:
        return snapshot(target.pid, *options)


def unpacked(path: Path) -> bytes:
    return subprocess.check_output(["zstd", "-dc", path])


def miniature() -> Path:
    return build.c("miniature", *saved.FREESTANDING)


def discus(layout: int, *flags: str) -> Path:
    return build.c("Discus", f"-DLAYOUT={layout}", *flags)


def collector(*flags: str) -> Path:
    return llvm.collected_program(llvm.compiled(llvm.source("Mutator"), llvm.OLDEST, *flags))


def small(name: str, *flags: str, toolchain: str = build.SYSTEM_GHC) -> Path:
    """One of the tests' programs, with as many kinds of objects but fewer of each."""
    folder = build.CACHE / "small"
    folder.mkdir(parents=True, exist_ok=True)
    for path in *build.PROGRAMS.glob(f"{name}.*"), build.PROGRAMS / "Support.hs":
        text = re.sub(r"(markerLength =|many|descend|chain|\[1 \.\.) (\d)000+", r"\1 \2", path.read_text())
        for large, less in SHRUNK.items():
            text = text.replace(large, less)
        (folder / path.name).write_text(text)
    return build.haskell(folder / f"{name}.hs", *flags, toolchain=toolchain)


def core(folder: Path) -> Seeds:
    for name, dump, program in [("miniature", saved.kernel_core, miniature()),
                                ("kernel", saved.kernel_core, discus(51)),
                                ("gcore", saved.gcore, discus(51))]:
        with suppress(unittest.SkipTest), running(program, "10", until="") as target:
            for path in set(re.findall(r" (/\S+)$", Path(f"/proc/{target.pid}/maps").read_text(), re.M)):
                shutil.copy(path, folder)
            yield name, dump(target).read_bytes()


def snapshots(_: Path) -> Seeds:
    yield "miniature", snapshot_of(miniature())
    yield "redacted", snapshot_of(miniature(), options=("--redact",))
    yield "dynamic", snapshot_of(discus(51), "10", until="")
    yield "version-1", unpacked(build.ROOT / "tests/snapshots/version-1.heap.zst")


def ghc_debug_file(_: Path) -> Seeds:
    yield "list", ghc_debug.list_snapshot(50)
    for path in sorted(ghc_debug.FIXTURES.glob("*.snapshot.zst")):
        yield path.stem, unpacked(path)


def ghc_debug_reply(_: Path) -> Seeds:
    programs = {"list": ghc_debug_stub.list_program(1000)}
    for path in ghc_debug.FIXTURES.glob("*.wire.client.bin.zst"):
        programs[path.stem] = ghc_debug_stub.recorded(
            unpacked(path), unpacked(path.with_name(path.name.replace("client", "stub"))))
    programs = {name: ghc_debug_stub.with_runtime(replies, 1000) for name, replies in programs.items()}
    always = {(ghc_debug_stub.PAUSE, b"\0"): b"", (ghc_debug_stub.RESUME, b""): b"",
              (ghc_debug_stub.SOURCE, b""): bytes(4)}
    for name, replies in programs.items():
        parts = []
        for (number, arguments), reply in (replies | always).items():
            offset = bytes(4 if number == ghc_debug_stub.FRAME else 0)
            parts += [struct.pack(">I", number) + arguments + offset,
                      struct.pack(">IH", len(reply), 0) + reply]
        yield name, b"".join(map(ghc_debug.blob, parts))


def stack_map(folder: Path) -> Seeds:
    for triple in "x86_64-linux-gnu", "aarch64-linux-gnu", "aarch64_be-linux-gnu":
        made = llvm.compiled(llvm.varied(3, seed=1), llvm.OLDEST, triple=triple)
        yield triple, made.read_bytes()
        build.output_of(llvm.tool("llvm-objcopy"), f"--dump-section=.llvm_stackmaps={folder / 'section'}",
                        made, folder / "copy")
        yield f"{triple}-section", (folder / "section").read_bytes()
    yield "linked", collector().read_bytes()


def elf_symbols(_: Path) -> Seeds:
    yield "dwarf", snapshot_of(small("Named", "-g"), *STILL)
    yield "native", snapshot_of(discus(2019, "-g"), "10", until="")


def symbol_map(folder: Path) -> Seeds:
    program = discus(2019, "-no-pie")
    rows = [line.split() for line in build.output_of("nm", "-S", "--defined-only", program).splitlines()]
    lines = [f"{row[0]} {row[1] if len(row) > 3 else 0} {row[-1]}" for row in rows]
    (folder / "map").write_text("\n".join(lines))
    (folder / "stripped").write_bytes(snapshot_of(discus(2019, "-no-pie", "-s"), "10", until="",
                                                  options=("--symbols", str(folder / "map"))))
    yield "plain", "\n".join(lines).encode()
    yield "edited", ("\ufeff" + "\r\n\r\n".join(f"0x{line}" for line in lines)).encode()


def ghc(_: Path) -> Seeds:
    yield "zoo", snapshot_of(small("Zoo", "-optl-s"), *STILL, "-T", until="live_bytes")
    yield "values", snapshot_of(small("Values", "-O0", "-optl-s"), *STILL)
    yield "named", snapshot_of(small("Named", "-g"), *STILL)
    yield "threads", snapshot_of(build.haskell("Threads", "-debug"), "deadlocks", *STILL)
    if not QUICK:
        yield "profiled", snapshot_of(small("Named", "-prof", "-fprof-auto"), *STILL)
        yield "provenance", snapshot_of(small("Named", "-finfo-table-map", toolchain=NEWEST_GHC), *STILL)
        yield "threaded", snapshot_of(small("Threads", "-threaded", toolchain=NEWEST_GHC), "states",
                                      *STILL, "-N2")
        yield "leaking", snapshot_of(small("Leaks", "-optl-s"), "counter", "leaky", *STILL)
        yield "redacted", snapshot_of(small("Zoo", "-optl-s"), *STILL, "-T", until="live_bytes",
                                      options=("--redact",))
        with Target(build.haskell("Threads", "-debug"), "loop", *STILL) as target:
            target.wait_for_work(0.1)
            yield "running", snapshot(target.pid)


def mercury(_: Path) -> Seeds:
    for name, grade, *flags in [
            ("layouts", "v19_none_gc_tags3_ubf_debug12_ubi64", "-O2"),
            ("registers", "v19_reg_gc_trseg1_tags3_ubf_debug12_stseg_ubi64", "-DREGISTERS")]:
        program = build.c("Mercury", f"-DGRADE=MR_grade_{grade}", "-fno-strict-aliasing", *flags, "-lgc")
        yield name, snapshot_of(program, "read", "10")
    for name in ["queens"] if QUICK else ["mixed", "queens", "clique"]:
        if (path := FIXTURES / "mercury" / name / "warm.core.zst").exists():
            yield name, snapshot(path)


def ddc(_: Path) -> Seeds:
    for layout in 43, 51, 2019:
        yield str(layout), snapshot_of(discus(layout), "10", until="")
    yield "collecting", snapshot_of(discus(2019), "10", "collecting", "5", until="",
                                    options=("--max-wait", "0"))


def statepoint(_: Path) -> Seeds:
    yield "spilled", snapshot_of(collector(), "read", "2")
    yield "registers", snapshot_of(collector("-max-registers-for-gc-values=4", "-fixup-allow-gcptr-in-csr"),
                                   "read", "2")


SELECTORS = ["*", "Main.*", "THUNK", "(:)", "[A-M]?*", "thread:1", "thread:main", "0x4200004001",
             "Named.hs:20-40", "Named.hs:(20,1)-(22,9)", "Named.hs:31:5-9", "@4a2f38", "p.wait/0", "list.[|]",
             "Boxed", "kind,size", " Ordre\u00e9\r\n"]


def selector(_: Path) -> Seeds:
    for index in range(4 * len(SELECTORS)):
        yield str(index), bytes([index % 4, index % 9]) + SELECTORS[index // 4].encode()


def explorer(_: Path) -> Seeds:
    questions = ["", "overview", "memory", "retained", "census?what=module,kind", "threads?what=1", "diff",
                 "paths?what=MVAR", "matches?what=*&offset=20", "dominated", "value?what=TSO&offset=2",
                 *(f"{name}?what=0x4200004000" for name in ("fields", "referrers", "raw", "dominated"))]
    examples = re.findall(r"```sql\n(.*?)```", (build.ROOT / "docs/query.md").read_text(), re.DOTALL)
    # A recursion that has lost its end runs until the time limit, which is no fault.
    questions += [f"sql?what={text}" for text in examples if "RECURSIVE" not in text]
    requests = [f"/{question}" for question in questions] + [
        "GET @census?what=kind&offset=1 HTTP/1.1\r\nHost: 127.0.0.1:80\r\nConnection: close\r\n\r\n",
        "POST @ HTTP/1.1\r\nHost: [::1]\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"]
    for index, request in enumerate(requests):
        yield str(index), request.encode()


MAKERS: dict[str, Callable[[Path], Seeds]] = {"snapshot": snapshots} | {
    maker.__name__: maker for maker in (core, ghc_debug_file, ghc_debug_reply, stack_map, elf_symbols,
                                        symbol_map, ghc, mercury, ddc, statepoint, selector, explorer)}
# The seeds of the rest are not inputs, but are there to be patched.
READ_WHOLE = ["stack_map", "symbol_map", "selector", "explorer"]
# These ask about other targets' seeds.
NEEDS = {"selector": ["ghc", "mercury", "ddc"], "explorer": ["ghc"]}


def make(seeds: Path, target: str) -> None:
    """Seeds are kept once made, since a corpus of patches fits no others."""
    for needed in NEEDS.get(target, []):
        make(seeds, needed)
    if (seeds / target).exists():
        return
    partial = seeds / f"{target}.partial"
    partial.mkdir(parents=True, exist_ok=True)
    made = dict(MAKERS[target](partial))
    if not made:
        raise unittest.SkipTest("nothing here can make its seeds")
    for name, contents in made.items():
        (partial / f"{name}.seed").write_bytes(contents)
    partial.rename(seeds / target)
