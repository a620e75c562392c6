"""From `turn/cancel` to the turn's end, in each kind of wait: one session, then ten at once."""

import statistics
import threading
import time
from pathlib import Path

from _rig import call, report, rig, say
from _turns import started

from harness.apis import refusal
from harness.wire import wait_until

ROUNDS = 5
released = threading.Event()
SILENCE = say("Well", released.wait)

# Each wait: the model's reply, and the event or message that shows that the wait has begun.
WAITS = {
    "the model": (SILENCE, "assistant/chunk"),
    "a retry's delay": (refusal(429, **{"Retry-After": "60"}), "request/retry"),
    "a hook": (call("glob", pattern="*"), "hook/invoke"),
    "an approval": (call("write", file_path="new.txt", content="x"), "approval/request"),
    "a command": (call("bash", command="echo $$; exec sleep 60"), "tool/output"),
    "a client's tool": (call("stall"), "tool/invoke"),
    "the queue": (SILENCE, "assistant/chunk"),
}


def cancel_ms(client, wait, count):
    client.received.clear()
    sign, preset = WAITS[wait][1], "ask" if wait == "an approval" else "full-access"
    sessions = [client.new_session(permissions=preset) for _ in range(count)]
    turns = running = [client.start_turn(sessionId=session) for session in sessions]
    wait_until(lambda: len(client.events(sign) or client.messages(sign)) == count)
    if wait == "the queue":
        turns = [client.start_turn(sessionId=session) for session in sessions]
        client.wait_for_event("turn/queued", count)
    assert not any(turn.done() for turn in turns)

    start = time.perf_counter()
    for session in sessions:
        client.start("turn/cancel", sessionId=session, turn=1 if turns is running else 2)
    assert all(turn.result(30)["reason"]["kind"] == "aborted" for turn in turns)
    ms = (time.perf_counter() - start) * 1000

    for output in client.params("tool/output"):
        assert not Path("/proc", output["text"].strip()).exists()
    if turns is not running:
        assert not any(turn.done() for turn in running)
        for session, turn in zip(sessions, running, strict=True):
            client.call("turn/cancel", sessionId=session)
            turn.result(30)
    return ms


with rig() as bench, started(bench) as client:
    del client.handlers["hook/invoke"]  # so that it is never answered
    client.call("hook/register", id="stall", event="tools/pre-execute", tools=["glob"])
    client.call("tool/register", name="stall", description="Waits.", inputSchema={"type": "object"})
    for wait, (reply, _) in WAITS.items():
        bench.model.fallback = reply
        one, ten = (
            statistics.median(cancel_ms(client, wait, count) for _ in range(ROUNDS))
            for count in (1, 10)
        )
        report(f"cancel while waiting for {wait}", one, f"ms; ten at once {ten:.1f} ms")
    released.set()
