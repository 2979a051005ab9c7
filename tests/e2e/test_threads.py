"""threads, on the known states of tests/programs/Threads.hs."""

import os
import re

from tests.harness import build, product
from tests.harness.case import QUICK, Case, for_each
from tests.harness.process import is_in_syscall, wait_until

# Debian's keeps no labels, 9.2 keeps them in a table, and 9.12 in the threads.
WITH_LABELS = [] if QUICK else ["9.2.8", "9.12.1"]
BUILDS = {"system": (build.SYSTEM_GHC, "-threaded"), "unthreaded": (build.SYSTEM_GHC,),
          **{name: (name, "-threaded") for name in WITH_LABELS}}
NEWEST = BUILDS.get("9.12.1", BUILDS["system"])
CLOCK_NANOSLEEP = "230"


def members(answer):
    return {thread["id"]: (group, thread) for group in answer["groups"] for thread in group["threads"]}


def ids_in(deadlock):
    return {thread["id"] for thread in deadlock["threads"]}


def extents(frames):
    return [(frame["level"], frame["count"]) for frame in frames]


class ThreadsCase(Case):
    def begin(self, *mode, built=BUILDS["system"]):
        toolchain, *flags = built
        self.target = self.start(build.haskell("Threads", *flags, toolchain=toolchain), *map(str, mode))
        self.ids = {name: int(number) for name, number in self.target.read_numbers().items()}
        self.target.expect("ready")

    def ask(self, *arguments):
        return product.ask("threads", self.target.pid, *arguments)

    def text(self, *arguments):
        return product.run("threads", self.target.pid, *arguments).stdout

    def named(self, *names):
        return {self.ids[name] for name in names}


class States(ThreadsCase):
    @for_each(BUILDS)
    def test_each_wait_is_named(self, built):
        self.begin("states", built=built)
        if "caller" in self.ids:
            wait_until(lambda: is_in_syscall(self.target.pid, CLOCK_NANOSLEEP), "the foreign call sleeps")
        answer = self.ask("--limit", 0)
        found = members(answer)
        self.assertEqual(answer["total"], len(found))
        self.assertEqual((answer["deadlocks"], answer["stalls"]), ([], []))
        expected = {"taker": ("mvar", "take", ["mvar"]), "reader": ("mvar", "read", ["mvar"]),
                    "putter": ("mvar", "put", ["mvar"]), "retrier": ("stm", "retry", ["tvar"] * 3),
                    "sleeper": ("sleeping", "delay", []), "listener": ("io", "file descriptor", ["fd"]),
                    "follower": ("thunk", "thunk", ["thunk"]),
                    "thrower": ("throwing", "exception", ["thread"])}
        for name, (state, word, kinds) in expected.items():
            group, thread = found[self.ids[name]]
            self.assertEqual((group["state"], [wait["kind"] for wait in thread["waits_for"]]),
                             (state, kinds), name)
            self.assertIn(word, group["doing"])
            self.assertEqual(thread["label"], name if built[0] in WITH_LABELS else "")

        def wait_of(name):
            return found[self.ids[name]][1]["waits_for"][0]

        self.assertEqual(wait_of("listener")["name"], f"file descriptor {self.ids['fd']}")
        self.assertEqual(wait_of("follower")["held_by"], self.ids["evaluator"])
        self.assertEqual(wait_of("thrower")["held_by"], self.ids["deaf"])
        self.assertEqual(found[self.ids["taker"]][1]["retained"] // 10_000, 50_000 * 16 // 10_000)
        self.assertEqual(sum(group["count"] for group in answer["groups"] if group["internal"]),
                         2 * ("-threaded" in built))
        if "caller" in self.ids:
            group, thread = found[self.ids["caller"]]
            self.assertEqual(group["state"], "foreign")
            self.assertEqual([frame["name"] for frame in group["frames"] if frame.get("native")][-1], "doze")
            self.assertNotEqual(thread["os_thread"], self.target.pid)

    def test_values_appear_only_with_locals(self):
        self.begin("states")
        self.assertNotIn("secret", self.text("--limit", 0, "--detailed"))
        self.assertIn('"secret"', self.text(self.ids["reader"], "--locals"))

    def test_choosing_threads(self):
        self.begin("states")
        wait_until(lambda: is_in_syscall(self.target.pid, CLOCK_NANOSLEEP), "the foreign call sleeps")
        self.assertEqual(set(members(self.ask(f"thread:{self.ids['putter']}"))), self.named("putter"))
        self.assertEqual(set(members(self.ask("doz*"))), self.named("caller"))
        main = self.ask("main")["groups"][0]
        self.assertEqual(main["labels"], ["main"])
        address = main["threads"][0]["address"]
        self.assertEqual(self.ask(hex(int(address, 16) + 1).upper())["groups"][0]["labels"], ["main"])
        (row,) = product.ask("retained", self.target.pid, "thread:ma*")["rows"]
        self.assertEqual(row["address"], address)
        for reason, *arguments in [("no thread has", "thread:999"), ("procedure", "nowhere"),
                                   ("deep enough", "--ancestor", 999), ("call number", "--call", 5)]:
            self.assert_refused(reason, "threads", self.target.pid, *arguments, status=product.USAGE)
        self.assert_refused("no choice points", "threads", self.target.pid, "--choice-points")

    def test_a_snapshot_gives_the_same(self):
        self.begin("states", built=BUILDS.get("9.2.8", BUILDS["system"]))
        wait_until(lambda: is_in_syscall(self.target.pid, CLOCK_NANOSLEEP), "the foreign call sleeps")
        self.target.stop()
        path = self.target.folder / "snapshot"
        product.run("snapshot", self.target.pid, "-o", path)
        self.assertEqual(product.ask("threads", path)["groups"], self.ask()["groups"])


class Groups(ThreadsCase):
    @for_each(BUILDS)
    def test_idle_workers_are_one_entry(self, built):
        self.begin("crowd", 6000, built=built)
        answer = self.ask("--members", 0)
        group = answer["groups"][0]
        self.assertEqual((group["count"], len(group["threads"]), answer["deadlocks"]), (6000, 6000, []))
        self.assertEqual(group["labels"],
                         [f"worker-{n}" for n in range(1, 3001)] if built[0] in WITH_LABELS else [])
        self.assert_fits_a_screen(self.text("--lines", 5))

    def test_stacks_that_differ_far_down_are_apart(self):
        self.begin("deep", 10)
        alike = sorted((group["depth"], group["count"]) for group in self.ask()["groups"]
                       if 2000 < group["depth"] < 2100)
        self.assertEqual([(depth - alike[0][0], count) for depth, count in alike], [(0, 2), (1, 1)])


class Chunks(ThreadsCase):
    HEADER = 24

    def assert_stacks_add_up(self, target):
        groups = product.ask("threads", target, "--limit", 0)["groups"]
        census = product.census(target)
        self.assertEqual(sum(group["stack_bytes"] for group in groups),
                         product.column(census, "bytes")["STACK"]
                         - self.HEADER * product.column(census, "objects")["STACK"])
        return census

    def test_sizes_are_those_of_the_chunks(self):
        self.begin("deep", 20_000)
        self.assert_stacks_add_up(self.target.pid)

    def test_empty_parts_are_not_copied(self):
        self.begin("shrunk", 1000)
        path = self.target.folder / "snapshot"
        product.run("snapshot", self.target.pid, "-o", path)
        for target in self.target.pid, path:
            census = self.assert_stacks_add_up(target)
            self.assertEqual(product.column(census, "objects")["Main.Burden"], 10 * 1000)
        self.assertGreater(product.column(census, "bytes")["STACK"], 32_000_000)
        self.assertLess(path.stat().st_blocks * 512, 24_000_000)

    def test_a_cycle_of_them_is_refused(self):
        self.begin("deep", 20_000)
        self.target.stop()
        thread = int(members(self.ask())[self.ids["deep"]][1]["address"], 16)
        with open(f"/proc/{self.target.pid}/mem", "r+b", buffering=0) as memory:
            chunk = os.pread(memory.fileno(), 8, thread + 24)
            start = int.from_bytes(chunk, "little")
            words = int.from_bytes(os.pread(memory.fileno(), 4, start + 8), "little")
            os.pwrite(memory.fileno(), chunk, start + self.HEADER + 8 * (words - 1))
        self.assert_refused("damaged", "threads", self.target.pid)


class Folding(ThreadsCase):
    """One frame that waits, 1,000 rounds of three procedures, a run of one, and a few frames below."""

    RUN = 200_000

    def setUp(self):
        self.begin("deep", self.RUN)

    def stack(self, *options):
        return self.ask(self.ids["deep"], *options)["groups"][0]

    def test_levels_stay_true(self):
        stack = self.stack()
        frames = stack["frames"]
        self.assertEqual(extents(frames[:3]), [(0, 1), (1, 3000), (3001, self.RUN)])
        self.assertEqual([len(frame.get("clique", [])) for frame in frames[:3]], [0, 3, 0])
        ends = [level + count for level, count in extents(frames)]
        self.assertEqual([0, *ends], [frame["level"] for frame in frames] + [stack["depth"]])
        self.assertRegex(self.text(), r"1 +3,000× ┌ recursion through 3 procedures")

    def test_without_cliques(self):
        clique = self.stack()["frames"][1]["clique"]
        stack = self.stack("--no-cliques", "--lines", 7)
        self.assertEqual([frame["name"] for frame in stack["frames"][1:]], clique * 2)
        self.assertEqual(stack["omitted_frames"], stack["depth"] - 7)

    def test_limits(self):
        self.assertEqual(extents(self.stack("--frames", 3011)["frames"]), [(0, 1), (1, 3000), (3001, 10)])
        self.assertEqual(extents(self.stack("--lines", 2)["frames"]), [(0, 1), (1, 3000)])
        self.assertEqual(extents(self.stack("--clique-lines", 100)["frames"][1]["frames"]),
                         [(n, 1) for n in range(1, 101)])
        self.assertEqual(extents(self.stack("--unfold", "--ancestor", 5000, "--frames", 2)["frames"]),
                         [(5000, 1), (5001, 1)])

    def test_starting_further_out(self):
        self.assertEqual(extents(self.stack("--ancestor", 4001)["frames"])[0], (4001, self.RUN - 1000))
        self.assertEqual(extents(self.stack("--ancestor", 2, "--clique-entry")["frames"])[:2],
                         [(3000, 1), (3001, self.RUN)])
        self.assertEqual(extents(self.stack("--ancestor", 9000, "--clique-entry")["frames"])[0],
                         (3000 + self.RUN, 1))

    def test_locals_are_those_of_the_level(self):
        frames = self.stack("--locals", "--unfold", "--ancestor", 3001 + 150_000, "--frames", 2)["frames"]
        self.assertEqual([int(frame["locals"][0]["value"], 16) for frame in frames], [150_001, 150_002])


class Deadlocks(ThreadsCase):
    @for_each(BUILDS)
    def test_cycles_that_the_runtime_misses(self, built):
        self.begin("deadlocks", built=built)
        self.target.send()
        self.assertIn("collected", self.target.read_line())
        found = [(ids_in(deadlock), deadlock["kind"], deadlock["behind"])
                 for deadlock in self.ask()["deadlocks"]]
        self.assertEqual(found, [(self.named("lock1", "lock2"), "cycle", 1), (self.named("self"), "cycle", 0),
                                 (self.named("thunk1", "thunk2"), "cycle", 0)])
        first, second = self.ids["lock1"], self.ids["lock2"]
        self.assertRegex(self.text(), rf"thread {first}\b.* waits for MVar 0x\w+, held by thread {second}\n")

    @for_each(BUILDS)
    def test_unreachable_threads_are_those_that_the_runtime_throws_to(self, built):
        self.begin("forgotten", built=built)
        (deadlock,) = self.ask()["deadlocks"]
        self.target.send()
        thrown = []
        while "collected" not in (line := self.target.read_line()):
            thrown += re.findall(r"lost_(?:mvar|stm)|patient|sleeper", line)
        self.assertEqual((deadlock["kind"], ids_in(deadlock), len(thrown)),
                         ("unreachable", self.named(*thrown), 2))
        self.assertEqual(self.ask()["deadlocks"], [])

    @for_each(BUILDS)
    def test_queues_and_result_handlers_are_no_deadlock(self, built):
        self.begin("innocent", built=built)
        answer = self.ask("--limit", 0)
        self.assertEqual(answer["deadlocks"], [])
        names = ["waiter", "forked", "async", "racer", "signaller", *(f"parent{n}" for n in range(1, 5))]
        holders = {name: members(answer)[self.ids[name]][1]["waits_for"][0].get("held_by") for name in names}
        self.assertEqual({name: holder for name, holder in holders.items() if holder},
                         {"waiter": self.ids["holder"]})


class Stalls(ThreadsCase):
    @for_each({"loop": ("loop", "non-allocating-loop"), "unsafe": ("unsafe", "unsafe-foreign-call")})
    def test_the_hog_is_named(self, case):
        mode, kind = case
        self.begin(mode, "+RTS", "-N2", built=NEWEST if mode == "loop" else BUILDS["system"])
        wait_until(lambda: any("collect" in stall["summary"] for stall in self.ask()["stalls"]),
                   "the stall is reported")
        (stall,) = self.ask()["stalls"]
        self.assertEqual((stall["kind"], stall["thread"]["id"], stall["confirmed"]),
                         (kind, self.ids["hog"], True))

    def test_a_busy_program_has_none(self):
        self.begin("split", "+RTS", "-N2")
        for _ in range(10):
            answer = self.ask()
            self.assertEqual((answer["stalls"], answer["deadlocks"]), ([], []))
