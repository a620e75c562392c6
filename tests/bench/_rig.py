"""What the benchmarks share: a real daemon in a scratch home, on a scripted loopback model."""

import contextlib
import json
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from harness import Client, Model, call, say

__all__ = ["Rig", "call", "median_ms", "pinging", "report", "rig", "say", "timed", "usage"]


class Rig:
    def __init__(self, folder, model, stack):
        self.folder, self.model, self._stack = folder, model, stack
        self.home, self.workspace = folder / "home", folder / "workspace"
        self.workspace.mkdir()

    def serve(self):
        patch = self.folder / "patch.yml"
        patch.write_text(json.dumps([{"id": "session-title", "disabled": True}]))
        argv = [str(Path(sys.executable).with_name("turngate")), "serve", "--patch", str(patch)]
        argv += ["--model", "compatible/test", "--base-url", self.model.url]
        argv += ["--permissions", "full-access"]
        env = {"PATH": os.environ["PATH"], "HOME": self.folder, "TURNGATE_HOME": self.home}
        client = Client(argv, env, self.workspace, self.folder / "stderr")
        self._stack.callback(client.close)
        client.initialize(approvals=True)
        return client


@contextlib.contextmanager
def rig():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        model = stack.enter_context(contextlib.closing(Model()))
        yield Rig(folder, model, stack)
        assert model.refusals == []


def timed(action, /, *args, **kw):
    """Milliseconds, and the result."""
    start = time.perf_counter()
    result = action(*args, **kw)
    return (time.perf_counter() - start) * 1000, result


def median_ms(action, /, *args, **kw):
    return statistics.median(timed(action, *args, **kw)[0] for _ in range(21))


def report(name, value, unit="ms", goal=None):
    verdict = f"  (goal {goal}: {'met' if value < goal else 'MISSED'})" if goal else ""
    print(f"{name:<58}{value:>10.1f} {unit}{verdict}", flush=True)


@contextlib.contextmanager
def pinging(client, name):
    """Reports the slowest answer to a small request, made every 5 ms during the block."""
    times, done = [], threading.Event()

    def ping():
        while not times or not done.wait(0.005):
            times.append(timed(client.call, "hook/list")[0])

    client.call("hook/list")
    thread = threading.Thread(target=ping)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    report(f"  slowest of {len(times)} other requests, {name}", max(times))


def usage(client):
    """The daemon's resident megabytes, descriptors and children. Linux only."""
    proc = Path(f"/proc/{client.process.pid}")
    pages = int((proc / "statm").read_text().split()[1])
    children = sum(len(path.read_text().split()) for path in proc.glob("task/*/children"))
    return pages * os.sysconf("SC_PAGESIZE") / 1e6, len(os.listdir(proc / "fd")), children
