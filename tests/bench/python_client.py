"""The Python client, async and sync, iterating a turn's events. The CPU time is its own."""

import asyncio
import contextlib
import threading
import time

from _rig import rig
from _turns import STEPS, burst, launch, steps, words

from turngate_client import PRE_EXECUTE, Client, sync
from turngate_protocol.events import AssistantChunk, ToolFinished


def client_cpu():
    """Of the main thread and the sync client's loop, as the scripted model shares this process."""
    ours = [each for each in threading.enumerate() if each.name in ("MainThread", "turngate")]
    return sum(time.clock_gettime(time.pthread_getcpuclockid(each.ident)) for each in ours)


@contextlib.contextmanager
def metered(name, count):
    start, used = time.perf_counter(), client_cpu()
    yield
    ms, cpu = (time.perf_counter() - start) * 1000, (client_cpu() - used) * 1000
    print(f"{name:<58}{ms / count:>10.2f} ms{cpu / count:>8.2f} ms of CPU", flush=True)


def measure(bench, name, turn, add_hook):
    """`turn` gives the events of a turn in a new session."""
    with steps(bench, "read", 3):
        turn()
    for count in (2000, 20_000):
        bench.model.script(burst(pieces := words(count)))
        with metered(f"{name}: a burst of {count:,} deltas", 1):
            events = turn()
        assert "".join(e.chunk.text for e in events if type(e) is AssistantChunk) == "".join(pieces)

    def read_steps(note):
        for count in STEPS:
            title = f"{name}: each of {count} read steps{note}"
            with steps(bench, "read", count), metered(title, count):
                events = turn()
            assert sum(type(event) is ToolFinished for event in events) == count

    read_steps("")
    add_hook(seen := [])
    read_steps(", with a hook")
    assert len(seen) == sum(STEPS)


def measure_async(bench, runner, client):
    async def turn():
        session = await client.new_session(bench.workspace)
        return [event async for event in await session.start("Go.")]

    async def add_hook(seen):
        @client.hook(PRE_EXECUTE)
        async def watch(call, next):
            seen.append(call)
            return await next(call)

    async def together(count):
        return await asyncio.gather(*(turn() for _ in range(count)))

    measure(bench, "async", lambda: runner.run(turn()), lambda seen: runner.run(add_hook(seen)))
    for count in (10, 100):
        with metered(f"async: each of {count} turns at once", count):
            turns = runner.run(together(count))
        assert all(events[-1].reason.kind == "completed" for events in turns)


def measure_sync(bench, client):
    def add_hook(seen):
        @client.hook(PRE_EXECUTE)
        def watch(call, next):
            seen.append(call)
            return next(call)

    measure(bench, "sync", lambda: [*client.new_session(bench.workspace).start("Go.")], add_hook)


with rig() as bench:
    flags, env = launch(bench)
    with asyncio.Runner() as runner:
        stack, opening = contextlib.AsyncExitStack(), Client.start(*flags, env=env)
        try:
            measure_async(bench, runner, runner.run(stack.enter_async_context(opening)))
        finally:
            runner.run(stack.aclose())
    with sync.Client.start(*flags, env=env) as client:
        measure_sync(bench, client)
