"""Scripted turns in each model API, and ways to start and meter whatever runs them."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

from _rig import call, say

from harness import Client
from harness.apis import EVENTS, Call, reply
from harness.model import Raw, sse

TURNGATE = str(Path(sys.executable).with_name("turngate"))
STEPS = (20, 200)


def launch(bench, provider="compatible", preset="full-access"):
    """The flags and environment of a command that reaches only the scripted model."""
    patch = bench.folder / "patch.yml"
    patch.write_text(json.dumps([{"id": "session-title", "disabled": True}]))
    flags = ["--patch", str(patch), "--permissions", preset]
    flags += ["--model", f"{provider}/test", "--base-url", bench.model.url]
    env = {"PATH": os.environ["PATH"], "HOME": str(bench.folder), "TURNGATE_HOME": str(bench.home)}
    return flags, env | {"ANTHROPIC_API_KEY": "scripted", "OPENAI_API_KEY": "scripted"}


@contextlib.contextmanager
def started(bench, command="serve", provider="compatible", preset="full-access"):
    flags, env = launch(bench, provider, preset)
    client = Client([TURNGATE, command, *flags], env, bench.workspace, bench.folder / "stderr")
    with contextlib.closing(client):
        if command == "acp":
            client.lines = True
        else:
            client.initialize(approvals=True)
        yield client


def cpu_ms(*pids):
    """What these processes have used so far, without their children. Linux only."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids) * 1000


@contextlib.contextmanager
def metered(name, count, *pids):
    """Reports the block's time, and these processes' CPU time, for each of `count` things."""
    start, used = time.perf_counter(), cpu_ms(*pids)
    yield
    ms, cpu = (time.perf_counter() - start) * 1000, cpu_ms(*pids) - used
    print(f"{name:<58}{ms / count:>10.2f} ms{cpu / count:>8.2f} ms of CPU", flush=True)


def words(count):
    return [f"wörd{number} " for number in range(count)]


def stream(pieces, provider="compatible"):
    """A reply with a delta for each piece. A function among them is called at that point."""
    if provider == "compatible":
        return say(*pieces)
    whole = "".join(piece for piece in pieces if not callable(piece))
    start, opening, first, _, *ending = EVENTS[provider](whole)

    def delta(text):
        body = first["delta"] | {"text": text} if provider == "anthropic" else text
        return sse(first | {"delta": body})

    deltas = [piece if callable(piece) else delta(piece) for piece in pieces]
    return Raw([sse(start, opening), *deltas, sse(*ending)])


def burst(pieces, provider="compatible"):
    return Raw([b"".join(stream(pieces, provider).parts)])


@contextlib.contextmanager
def steps(bench, tool, count, provider="compatible"):
    """Scripts `count` calls of `read` or `bash`, and checks that the model saw each result."""
    marks = [f"<mark {number}>" for number in range(count)]
    for number, mark in enumerate(marks):
        if tool == "read":
            (bench.workspace / f"{number}.txt").write_text(f"{mark}\n" + "a line of text\n" * 20)
            arguments = {"file_path": f"{number}.txt"}
        else:
            arguments = {"command": f"printf '<mark %s>' {number}"}
        if provider == "compatible":
            bench.model.script(call(tool, **arguments))
        else:
            bench.model.script(reply(provider, Call(f"c{number}", tool, json.dumps(arguments))))
    yield
    seen = json.dumps(bench.model.requests[-1])
    assert all(mark in seen for mark in marks)
    bench.model.requests.clear()
