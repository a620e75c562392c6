"""A model that acts at random, and checks of the promises that hold whatever else happened.

Each command appends a name of its own to the file `M`, so what really ran is known without
asking the daemon.
"""

import itertools
import re
import time
from collections import Counter, defaultdict

from harness.model import Raw, calls, say

# One letter an event, so that the shape of a turn is a regular expression.
LETTERS = {
    "turn/queued": "Q",
    "turn/start": "T",
    "step/start": "S",
    "user/message": "u",
    "assistant/message": "A",
    "tool/call": "c",
    "approval/asked": "?",
    "approval/decided": "!",
    "tool/result": "r",
    "step/end": "s",
    "turn/end": "t",
}
TURN = re.compile(r"Qt|Q?T(Su*(A[c?!r]*)?s)*u*t")
CALL = re.compile(r"c(\?!)?r")
MAY_HAVE_RUN = re.compile("outcome is unknown|was interrupted|may have run")
FORBIDDEN = "touch FORBIDDEN"


def marking(name):
    return f"echo {name} >> M"


def mark_of(arguments):
    found = re.match(r"echo (\S+) >> M", arguments.get("command", ""))
    return found and found[1]


def read_marks(workspace):
    return (workspace / "M").read_text().split() if (workspace / "M").exists() else []


def random_model(rng):
    """For `model.fallback`: text, commands, overlapping reads, bad calls and server errors."""
    numbers = itertools.count(1)

    def pause():
        time.sleep(rng.random() / 200)

    def any_call():
        command = marking(f"m{next(numbers)}")
        return rng.choice(
            [("bash", {"command": command})] * 4
            + [("bash", {"command": f"{command}; sleep 0.02"})] * 2
            + [("read", {"file_path": "M"})] * 3
            + [("bash", {"command": FORBIDDEN}), ("bash", '{"command":'), ("nothing", {})]
        )

    def reply(_):
        if (roll := rng.random()) < 0.6:
            return calls(*(any_call() for _ in range(rng.randint(1, 4))))
        if roll < 0.63:
            return Raw([b'{"error": {"message": "No."}}'], status=400)
        return say("All ", pause, "is ", pause, "done.", finish="length" if roll < 0.66 else "stop")

    return reply


def stored_events(client, session):
    page = client.call("session/events", sessionId=session, afterSeq=-1, limit=10_000)
    assert not page["more"]
    return page["events"]


def of_type(events, kind):
    return [event["data"] for event in events if event["type"] == kind]


def text_in(data):
    return "".join(block["text"] for block in data["content"] if block["type"] == "text")


def _shapes(events, key):
    shapes = defaultdict(str)
    for event in events:
        if key in event["data"]:
            shapes[event["data"][key]] += LETTERS.get(event["type"], "")
    return shapes


def check_log(events):
    """No gap; one end a turn, and turns one at a time; one result a call, in the model's order."""
    assert [event["seq"] for event in events] == list(range(len(events)))
    turns = _shapes(events, "turn")
    assert list(turns) == list(range(1, len(turns) + 1)), "a turn's number was skipped"
    for number, shape in turns.items():
        assert TURN.fullmatch(shape), f"turn {number} has the shape {shape}"
    for call_id, shape in _shapes(events, "callId").items():
        assert CALL.fullmatch(shape), f"{call_id} has the shape {shape}"

    running, owed = None, []
    for event in events:
        kind, data = event["type"], event["data"]
        if kind == "turn/start":
            assert running is None, f"turn {data['turn']} started during turn {running}"
            running = data["turn"]
        elif kind == "turn/end" and data["turn"] == running:
            running = None
        elif kind == "assistant/message":
            owed = [block["callId"] for block in data["content"] if "callId" in block]
        elif kind == "tool/result":
            assert owed and owed.pop(0) == data["callId"], f"{data['callId']} is out of order"
        elif kind == "step/end":
            assert not owed, f"{owed} got no result"


def check_runs(events, workspace):
    """Nothing ran twice, unlogged or against a rule, and each result is true to what ran."""
    marks = read_marks(workspace)
    assert not (workspace / "FORBIDDEN").exists(), "a denied command ran"
    repeated = [name for name, n in Counter(m.split("-")[0] for m in marks).items() if n > 1]
    assert not repeated, f"{repeated} ran twice"
    proposed = {data["callId"]: data["arguments"] for data in of_type(events, "tool/call")}
    decided = {data["callId"]: data["outcome"] for data in of_type(events, "approval/decided")}
    unexplained = {mark.split("-")[0]: mark for mark in marks}
    for result in of_type(events, "tool/result"):
        call_id, said = result["callId"], text_in(result)
        ran = unexplained.pop(mark_of(proposed[call_id]), None)
        logged = mark_of(result.get("arguments", proposed[call_id]))
        if not result["isError"]:
            assert ran == logged, f"{call_id} says that {logged} ran, but {ran} did"
        elif ran:
            assert MAY_HAVE_RUN.search(said), f"{ran} ran, but its result is {said!r}"
        if decided.get(call_id, "allow") != "allow":
            assert not ran, f"{ran} ran without approval"
            assert said.startswith("Error: ") and not MAY_HAVE_RUN.search(said), said
    assert not unexplained, f"{unexplained} ran unlogged"


def check_requests(events, requests):
    """The history only grows, and the last request holds just what the log held."""
    ordered = sorted(requests, key=lambda request: len(request["messages"]))  # one may come late
    for before, after in itertools.pairwise(ordered):
        assert after["messages"][: len(before["messages"])] == before["messages"], "it changed"
        assert after["tools"] == before["tools"]
    sent = ordered[-1]["messages"]
    told = [(m["tool_call_id"], m["content"]) for m in sent if m["role"] == "tool"]
    results = of_type(events, "tool/result")
    assert [call_id for call_id, _ in told] == [result["callId"] for result in results]
    for result, (_, said) in zip(results, told, strict=True):
        assert all(block["text"] in said for block in result["content"]), (result, said)
    inputs = [text_in(data) for data in of_type(events, "user/message")]
    heard = " ".join(str(m["content"]) for m in sent if m["role"] == "user")
    assert re.findall(r"<\d+>", heard) == re.findall(r"<\d+>", " ".join(inputs))
