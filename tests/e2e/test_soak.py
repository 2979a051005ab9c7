"""A server under load notices nothing of many captures and profiles, some of which are killed."""

import json
import os
import random
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.busy import MARKER
from tests.e2e.saved import SavedCase
from tests.harness import build, product
from tests.harness.process import PATIENCE, states, wait_until

TURNS = int(os.environ.get("HEAPWRIGHT_SOAK", 20))
CLIENTS = 3
CAPTURES = [["census", "--limit", 0], ["threads"], ["census", "--limit", 0, "--max-memory", "1M"], ["leaks"],
            ["snapshot", "-o", "saved"], ["census", "--limit", 0, "--jobs", 1], ["retained"]]
PROFILES = [["profile", "--duration", "20ms", "--rate", 2000, *more] for more in ([], ["--wall"], [])]


def client(port, name, finished):
    """Checks each reply, and returns their number."""
    dice, stored, replies = random.Random(name), {}, 0
    while not finished.is_set():
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as line, line.makefile() as reader:
            for _ in range(20):
                key, count = f"{name}-{dice.randrange(10)}", dice.randrange(3000)
                line.sendall(f"{key} {count}\n".encode())
                reply, stored[key], before = reader.readline(), count, stored.get(key, 0)
                assert reply == f"{before * (before + 1) // 2}\n", f"{key} had {before}, but got {reply!r}"
                replies += 1
                time.sleep(0.001)
    return replies


def is_empty(group):
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return True
    return False


class Soak(SavedCase):
    def inspect(self, server, words, kill_after):
        """Returns the answer, or None if heapwright was killed."""
        command = product.command(words[0], server.pid, *words[1:], "--json")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=self.folder,
                              env={**os.environ, "TMPDIR": str(self.folder)},
                              start_new_session=True) as inspector:
            self.addCleanup(inspector.kill)
            if kill_after is not None:
                time.sleep(kill_after)
                inspector.kill()
            output, errors = inspector.communicate(timeout=PATIENCE)
        # LeakSanitizer's helper outlives a kill by a moment.
        wait_until(lambda: is_empty(inspector.pid), "no child is left")
        self.assertFalse(server.is_traced() or states(server.pid) & {"t", "T", "Z"})
        if (self.folder / "saved").exists():
            product.census(self.folder / "saved", status=[product.DONE, product.INCOMPLETE])
            (self.folder / "saved").unlink()
        self.assertEqual(os.listdir(self.folder), [])
        if kill_after is not None and inspector.returncode == -signal.SIGKILL:
            return None
        self.assertIn(inspector.returncode, [product.DONE, product.INCOMPLETE], errors)
        return json.loads(output)

    def soak(self, server, clients):
        dice, durations = random.Random(1), {}
        killed = incomplete = samples = 0
        for turn in range(TURNS):
            for words in CAPTURES[turn % len(CAPTURES)], PROFILES[turn % len(PROFILES)]:
                began, kind = time.monotonic(), str(words)
                answer = self.inspect(server, words,
                                      dice.uniform(0, durations[kind]) if turn % 10 == 9 else None)
                if answer is None:
                    killed += 1
                    continue
                durations[kind] = min(time.monotonic() - began, durations.get(kind, PATIENCE))
                incomplete += not answer["target"]["complete"]
                samples += answer.get("samples", 0)
                if words[0] == "census" and answer["target"]["complete"]:
                    self.assertEqual(product.column(answer, "objects")["Main.Held"], MARKER)
            if any(each.done() for each in clients):
                break
        return killed, incomplete, samples

    def test_server_under_load(self):
        server = self.start(build.haskell("Server", "-threaded"), "+RTS", "-N2")
        port, finished = int(server.read_line()), threading.Event()
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(client, port, name, finished) for name in range(CLIENTS)]
            try:
                killed, incomplete, samples = self.soak(server, clients)
            finally:
                finished.set()
            replies = [each.result() for each in clients]
        self.assertGreater(min(*replies, samples), 0)
        self.assertLessEqual(incomplete, TURNS // 10)
        if "HEAPWRIGHT_SOAK" in os.environ:
            print(f"{TURNS} captures and as many profiles: {killed} killed, {incomplete} incomplete, "
                  f"{samples} samples; {sum(replies)} requests answered", flush=True)
