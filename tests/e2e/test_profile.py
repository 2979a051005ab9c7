"""profile, on the known workloads of tests/programs/Threads.hs."""

import gzip
import json
import random
import re
import signal
import subprocess
import time
import unittest

from tests.harness import build, product
from tests.harness.case import QUICK, Case, for_each, repeats
from tests.harness.process import PATIENCE, states, wait_until

PROGRAM = ("Threads", "-threaded")
# Three points are then four standard deviations.
ENOUGH_SAMPLES = 4500


def fields(message):
    """The (number, value) pairs of a protocol buffer that has only varints and byte strings."""
    data = iter(message)

    def varint(byte):
        return byte if byte < 128 else byte - 128 + 128 * varint(next(data))

    for first in data:
        key, value = varint(first), varint(next(data))
        yield key >> 3, bytes(next(data) for _ in range(value)) if key & 7 == 2 else value


def packed(data):
    keyed = re.sub(rb"[\x80-\xff]*[\0-\x7f]", lambda found: b"\x08" + found[0], data)
    return [value for _, value in fields(keyed)]


class ProfileCase(Case):
    def begin(self, *mode, program=None):
        self.target = self.start(program or build.haskell(*PROGRAM), *mode)
        self.target.read_line()
        self.target.expect("ready")

    def ask(self, *options, seconds=0.4):
        return product.ask("profile", self.target.pid, "--duration", f"{seconds}s", "--limit", 0, *options)

    def shares(self, samples, *options):
        """Of the activities, and of each name's own samples, once there are enough."""
        counts, total = {}, 0
        while total < samples:
            answer = self.ask("--rate", 2000, *options, seconds=0.5)
            total += answer["samples"]
            rows = [(row["name"], row["self"]) for row in answer["rows"]]
            for name, count in [*answer["activities"].items(), *rows]:
                counts[name] = counts.get(name, 0) + count
        return {name: 100 * count / total for name, count in counts.items()}

    def profiler(self, *options):
        process = subprocess.Popen(product.command("profile", self.target.pid, *options),
                                   stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process


class Shares(ProfileCase):
    def assert_split(self, shares):
        for share, expected in zip(shares, [60, 30, 10], strict=True):
            self.assertAlmostEqual(share, expected, delta=3)

    def test_stripped(self):
        self.begin("split", program=build.haskell(*PROGRAM, "-optl-s"))
        shares = self.shares(ENOUGH_SAMPLES)
        del shares["program"]
        self.assert_split(sorted(shares.values(), reverse=True)[:3])

    @unittest.skipIf(QUICK, "Debian's GHC has no provenance")
    def test_with_provenance(self):
        program = build.haskell(*PROGRAM, "-finfo-table-map", "-optl-s", toolchain="9.12.1")
        self.begin("split", program=program)
        shares = self.shares(ENOUGH_SAMPLES)
        self.assert_split([sum(share for name, share in shares.items()
                               if re.search(rf"Main\.(\$w)?{function}", name))
                           for function in ["heavy", "medium", "light"]])

    @for_each({"collector": (["collect"], "collector", "[garbage collection]"),
               "safe_call": (["churn", "safe"], "foreign", "[foreign code]"),
               "unsafe_call": (["churn", "unsafe"], "foreign", "churn")})
    def test_time_outside_haskell(self, case):
        mode, activity, name = case
        for flags in [PROGRAM, PROGRAM[:1]]:
            self.begin(*mode, program=build.haskell(*flags))
            shares = self.shares(200)
            self.assertGreater(min(shares[activity], shares[name]), 80, flags)
            self.target.close()

    def test_waiting_threads_count_only_by_the_wall_clock(self):
        self.begin("states")
        self.assertEqual(self.ask()["samples"], 0)
        self.assertFalse(self.target.is_traced())
        rows = {row["name"]: row["self"] for row in self.ask("--wall")["rows"]}
        each = rows["[waiting: stm]"]
        self.assertEqual((rows["[waiting: mvar]"], rows["[waiting: sleeping]"], rows["[foreign code]"]),
                         (5 * each, each, each))

    def test_symbols_are_taken_from_a_map(self):
        self.begin("churn", "unsafe", program=build.haskell(*PROGRAM, "-optl-s"))
        rows = (line.split() for line in build.output_of("nm", "-S", build.haskell(*PROGRAM)).splitlines())
        symbols = self.target.folder / "symbols"
        start, size = next(row[:2] for row in rows if row[-1] == "churn")
        symbols.write_text(f"{start} {size} named_by_the_map\n")
        self.assertGreater(self.shares(100, "--symbols", symbols)["named_by_the_map"], 80)

    def test_depth_is_a_limit(self):
        self.begin("deep", "100000")
        self.assertEqual([round(5 * answer["truncated"] / answer["samples"])
                          for answer in (self.ask("--wall"), self.ask("--wall", "--depth", 4096))], [4, 1])


class Formats(ProfileCase):
    def write(self, name):
        """The file, and each name's own samples by the table."""
        self.begin("split")
        path = self.target.folder / name
        rows = self.ask("--wall", "--by-thread", "-o", path)["rows"]
        self.assertGreater(len(rows), 3)
        return path.read_bytes(), {row["name"]: row["self"] for row in rows if row["self"]}

    def assert_leaves(self, stacks, expected):
        leaves = {}
        for names, count in stacks:
            self.assertRegex(names[0], r"^\[thread: ")
            leaves[names[-1]] = leaves.get(names[-1], 0) + count
        self.assertEqual(leaves, expected)

    def test_folded(self):
        text, expected = self.write("stacks.folded")
        lines = (line.rpartition(" ") for line in text.decode().splitlines())
        self.assert_leaves([(stack.split(";"), int(count)) for stack, _, count in lines], expected)

    def test_pprof(self):
        data, expected = self.write("stacks.pprof")
        top = list(fields(gzip.decompress(data)))
        strings = [value.decode() for number, value in top if number == 6]
        samples, locations, functions = ([dict(fields(value)) for number, value in top if number == wanted]
                                         for wanted in (2, 4, 5))
        names = {function[1]: strings[function[2]] for function in functions}
        at = {location[1]: names[dict(fields(location[4]))[1]] for location in locations}
        self.assert_leaves([([at[each] for each in reversed(packed(sample[1]))], packed(sample[2])[0])
                            for sample in samples], expected)

    def test_flame_graph(self):
        page, expected = self.write("flame.html")
        self.assertNotRegex(page, rb"https?:|src=")
        data = json.loads(re.search(r"const profile = (.*?\]\});", page.decode(), re.DOTALL)[1])
        self.assert_leaves([([data["rows"][row][0] for row in rows], count)
                            for count, *rows in data["stacks"]], expected)

    def test_refusals(self):
        for reason, *arguments in [("--format", 1, "-o", "out.xyz"), ("more than 0", 1, "--rate", 0),
                                   ("running program", "./core")]:
            self.assert_refused(reason, "profile", *arguments, status=product.USAGE)
        self.assert_refused("ended before", "profile", "--", "true")


class Lifetime(ProfileCase):
    def test_a_command_behind_a_wrapper(self):
        script = f"sleep 0.05; {build.haskell(*PROGRAM)} split 2000; exit 7"
        answer = product.ask("profile", "--json", "--", "sh", "-c", script, status=[7])
        self.assertEqual(answer["target"]["program"], "Threads")
        self.assertGreater(answer["activities"]["program"], 0)

    def test_interrupting_keeps_the_result(self):
        self.begin("split")
        profiler = self.profiler("--json")
        self.target.wait_for_work(0.3)
        profiler.send_signal(signal.SIGINT)
        self.assertGreater(json.loads(profiler.communicate(timeout=PATIENCE)[0])["samples"], 0)
        self.assertEqual(profiler.returncode, product.DONE)

    def test_the_end_of_the_target_keeps_the_result(self):
        self.begin("split")
        profiler = self.profiler("--json", "--rate", 5000)
        self.target.wait_for_work(0.3)
        self.target.close()
        self.assertGreater(json.loads(profiler.communicate(timeout=PATIENCE)[0])["samples"], 0)

    def test_killing_it_leaves_the_target_running(self):
        self.begin("split")
        for _ in repeats(20):
            profiler = self.profiler("--rate", 10000)
            wait_until(self.target.is_traced, "the profiler has stopped a thread", interval=0)
            time.sleep(random.uniform(0, 0.002))
            profiler.kill()
            profiler.wait(PATIENCE)
            self.target.wait_for_work(0.01)
            self.assertFalse(self.target.is_traced() or states(self.target.pid) & {"t", "T"})
