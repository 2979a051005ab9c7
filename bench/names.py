"""What names cost, and how often a guessed module is right."""

import bisect
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import timing
from bench.table import Row
from tests.harness import build, product
from tests.harness.process import Target

FOLDER = build.CACHE / "bench-names"
TABLES = 250_000
NAMING_SECONDS = 0.2
FUNCTIONS = 250
PROVENANCE_GHC = "9.6.7"

PART = "module Part (thunks) where\nthunks :: Int -> [[Integer]]\nthunks n = [{calls}]\n"
FUNCTION = """f{0} :: Int -> [Integer]
f{0} n = [product [{0} .. toInteger n], toInteger n ^ (n + {0}), read (show n ++ "{0}")]
{{-# NOINLINE f{0} #-}}
"""
MAIN = """{{-# LANGUAGE MagicHash, UnboxedTuples #-}}
import Control.Exception
import Foreign.StablePtr
import GHC.Exts
import System.IO
{imports}
load :: Ptr () -> Int -> [[Integer]]
load (Ptr address) = case addrToAny# address of (# function #) -> function
main :: IO ()
main = do
  let parts = [{parts}]
      -- The largest rows are then each in a module of its own.
      held = concatMap (`load` 1000) parts ++ [head (load part n) | part <- parts, n <- [1 .. 50]]
  _ <- evaluate (sum (map length held)) >> newStablePtr held
  putStrLn "ready" >> hFlush stdout >> getLine >>= putStrLn
"""
# Each program waits for a line, and then would use a large library.
LIBRARY_USERS = {
    "Cabal": ("Distribution.Simple", "defaultMain"),
    "haskeline and time": ("System.Console.Haskeline\nimport Data.Time",
                           'runInputT defaultSettings (getInputLine "") >>= mapM_ '
                           "(print . (read :: String -> ZonedTime))"),
}
USER = 'import System.IO\nimport {0}\nmain = putStrLn "ready" >> hFlush stdout >> getLine >> {1}\n'


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def tables_in(code: bytes, start: int) -> Iterator[int]:
    """The info pointers of functions, thunks and frames, by their pattern."""
    for index, (first, second, kind, _) in enumerate(
            struct.unpack_from("<IIIi", code, at) for at in range(-start % 8, len(code) - 16, 8)):
        if (8 <= kind <= 21 and first < 64 and second < 64) or (kind == 30 and not second):
            yield start + -start % 8 + 8 * index + 16


def large_program(toolchain: str, flag: str) -> Path:
    """Renamed copies of one module, since compiling so many tables would take many minutes."""
    ghc = build.ghc(toolchain)
    folder = FOLDER / f"{build.ghc_version(toolchain)}{flag}"
    program = folder / "large"
    if program.exists():
        return program
    calls = ", ".join(f"f{n} n" for n in range(FUNCTIONS))
    source = PART.format(calls=calls) + "".join(FUNCTION.format(n) for n in range(FUNCTIONS))
    build.output_of(ghc, "-O", flag, "-c", write(folder / "Part.hs", source))
    part = folder / "Part.o"
    exported = build.output_of("nm", "-gj", "--defined-only", part).split()
    copies = range(TABLES // len(list(tables_in(part.read_bytes(), 0))) + 1)
    for n in copies:
        renaming = "".join(f"{name} {name.replace('Part', f'Part{n}', 1)}\n" for name in exported)
        build.output_of("objcopy", "--redefine-syms", write(folder / "renaming", renaming), part,
                        folder / f"copy{n}.o")
    imports = "\n".join(f'foreign import ccall "&Part{n}_thunks_closure" p{n} :: Ptr ()' for n in copies)
    main = write(folder / "Main.hs", MAIN.format(imports=imports, parts=", ".join(f"p{n}" for n in copies)))
    build.output_of(ghc, "-with-rtsopts=-I0", "-o", program, main, *folder.glob("copy*.o"))
    for copy in folder.glob("copy*.o"):
        copy.unlink()
    return program


def measure_speed(title: str, program: Path) -> Row:
    with Target(program) as target:
        target.expect("ready")
        found = product.ask("census", target.pid)["rows"]
        assert any("Part.hs" in row["name"] for row in found), "no row has a source line"
        unnamed, named = (timing.heapwright("census", target.pid, "--by", key).seconds
                          for key in ("kind", "constructor"))
    return Row("", f"names, {title}", timing.Sample(named - unnamed), NAMING_SECONDS,
               note=f"added to a census among {TABLES:,} info tables")


def true_modules(program: Path, link_map: Path) -> Iterator[tuple[int, str, str]]:
    """Each table with its package and module: the link map gives its object file, and a symbol its name."""
    symbols = sorted((int(address, 16), package, module) for address, package, module in re.findall(
        r"^(\w+) T ([A-Za-z0-9]+)_([A-Z][A-Za-z0-9]*)_\w+_info$", build.output_of("nm", program), re.M))
    text = link_map.read_text().partition("\n.text ")[2].partition("\n\n")[0]
    objects: list[tuple[int, int, str]] = []
    for start, size, name in re.findall(r"^ \S*\s+0x(\w{16})\s+0x(\w+) (\S+)$", text, re.M):
        end = int(start, 16) + int(size, 16)
        joins = objects and objects[-1][2] == name
        objects.append((objects.pop()[0] if joins else int(start, 16), end, name))
    image = program.read_bytes()
    base = int(re.findall(r"LOAD +\w+ (\w+)", build.output_of("readelf", "-lW", program))[0], 16)
    for low, high, name in objects:
        first = symbols[min(bisect.bisect_left(symbols, (low,)), len(symbols) - 1)]
        if "libHS" in name and low <= first[0] < high:
            package, module = (part.replace("zi", ".").replace("zm", "-").replace("zz", "z")
                               for part in first[1:])
            yield from ((table, package, module) for table in tables_in(image[low - base:high - base], low))


def measure_guesses(title: str, source: str) -> Row:
    folder = FOLDER / title.split()[0]
    program, stripped, link_map = folder / "Main", folder / "stripped", folder / "map"
    if not stripped.exists():
        build.output_of("ghc", "-O", f"-optl-Wl,-Map={link_map}", write(folder / "Main.hs", source))
        build.output_of("strip", "-o", stripped, program)
    truth = list(true_modules(program, link_map))
    with Target(stripped) as target:
        target.expect("ready")
        guesses = subprocess.run([product.BINARY.with_name("name_tables"), str(target.pid)], check=True,
                                 input="".join(f"{table:x}\n" for table, _, _ in truth), text=True,
                                 stdout=subprocess.PIPE).stdout.splitlines()
    right: Counter[str] = Counter()
    for (_, package, module), guess in zip(truth, guesses, strict=True):
        right["package"] += guess.split()[0] == package
        right["module"] += guess.split()[1] == module
    shares = ", ".join(f"{key} {count / len(truth):.1%}" for key, count in right.items())
    return Row("", "names, guessed", note=f"right, of {len(truth):,} tables with {title}: {shares}")


def rows() -> Iterator[Row]:
    build.output_of("cmake", "--build", product.BINARY.parent, "--target", "name_tables")
    for title, parts in LIBRARY_USERS.items():
        yield measure_guesses(title, USER.format(*parts))
    yield measure_speed("provenance", large_program(PROVENANCE_GHC, "-finfo-table-map"))
    yield measure_speed("DWARF", large_program(build.SYSTEM_GHC, "-g"))
