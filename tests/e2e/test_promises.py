"""The design's promises under random use by several clients. TURNGATE_SEEDS=100 is the long run."""

import contextlib
import itertools
import os
import random
import time

import pytest

from harness import RpcError, call, calls, promises, say, wait_until
from harness.promises import FORBIDDEN, mark_of, marking, of_type, text_in
from harness.wire import PATIENCE

SEEDS = int(os.environ.get("TURNGATE_SEEDS", "3"))
ACTIONS = 120
NEXT, PASS = {"kind": "next"}, {"kind": "pass"}
ANSWERS = {  # the usual answer, then the rare ones
    "agent/pre-step": [NEXT, {"kind": "reject", "reason": "No."}],
    "agent/request": [NEXT],
    "llm/stream": [NEXT],
    "tools/pre-execute": [
        NEXT,
        {"kind": "allow"},
        {"kind": "ask"},
        {"kind": "deny", "reason": "No."},
    ],
    "tools/guard": [PASS, {"kind": "ask", "reason": "Sure?"}, {"kind": "deny", "reason": "No."}],
    "tools/execute": [NEXT],
    "tools/post-execute": [
        NEXT,
        {"kind": "accept", "context": "Noted."},
        {"kind": "block", "feedback": "It may have run."},
    ],
    "agent/turn-stopping": [
        {"kind": "stop"},
        {"kind": "continue", "message": "More."},
        {"kind": "fail", "reason": "No."},
    ],
}
FAILING_OBSERVERS = """
    import sys

    def apply(ctx):
        ctx.listen(TOOL_RESULT, lambda call: 1 / 0)

        @ctx.on(TOOL_RESULT)
        async def leave(call):
            sys.exit(3)
"""


class Crowd:
    """An owner that stays and guards every call, and visitors that come and go."""

    def __init__(self, rng, connect):
        self.rng, self.connect = rng, connect
        self.inputs = (f"<{n}>" for n in itertools.count())
        self.owner, self.visitors, self.everyone = connect(), [], []
        self.session = self.owner.new_session(unattended="deny")
        self.guarded = {}  # by call: the arguments that the owner last saw, and its answer
        self.approved = set()  # the calls and commands that somebody allowed
        self.sent = []
        self.owner.hook("tools/guard", self.guard, id="owner")
        self.owner.handlers["approval/request"] = self.approve

    def guard(self, params):
        answer = self.rng.choices([*ANSWERS["tools/guard"], "garbage"], [16, 2, 1, 1])[0]
        self.guarded[params["payload"]["callId"]] = params["payload"]["arguments"], answer
        return answer

    def other_arguments(self, arguments, by):
        name = mark_of(arguments)
        commands = [marking(f"{name}-{by}")] * 3 + [FORBIDDEN]
        return {"command": self.rng.choice(commands)} if name else arguments

    def approve(self, params):
        time.sleep(self.rng.random() / 100)
        asked, roll = params["call"], self.rng.random()
        if roll < 0.2:
            return self.rng.choice([{"decision": "deny"}, "garbage"])
        arguments = asked["arguments"]
        arguments = self.other_arguments(arguments, "person") if roll < 0.4 else arguments
        self.approved.add((asked["callId"], mark_of(arguments)))
        return {"decision": "allow", "arguments": arguments}

    def answer_hook(self, visitor, params):
        usual, *rare = ANSWERS[params["event"]]
        roll = self.rng.random()
        time.sleep(0.2 if roll < 0.02 else self.rng.random() / 200)  # the first is too late
        if 0.02 < roll < 0.04:
            raise RuntimeError("It broke.")
        if 0.04 < roll < 0.2:
            return self.rng.choice([*rare * 3, usual, None])
        changes = None
        if params["event"] == "tools/pre-execute" and roll < 0.6:
            changes = {"arguments": self.other_arguments(params["payload"]["arguments"], "hook")}
        if usual is NEXT and params["event"] != "llm/stream" and self.rng.random() < 0.5:
            return visitor.call("hook/next", key=params["key"], payload=changes)
        return {**usual, "payload": changes} if changes else usual

    def arrive(self):
        visitor = self.connect()
        for event in self.rng.sample(sorted(ANSWERS), 2) + ["tools/pre-execute"] * self.rng.randint(
            0, 1
        ):
            failure = self.rng.choice(["block", "block", "skip"])
            with contextlib.suppress(RpcError):  # the same id twice
                visitor.hook(
                    event,
                    lambda params: self.answer_hook(visitor, params),
                    id=f"{failure} {event}",  # so that one visitor may take over from another
                    onFailure=failure,
                    timeoutMs=150,
                )
        if self.rng.random() < 0.6:  # the others leave approvals unanswered
            visitor.handlers["approval/request"] = self.approve
        visitor.after = self.rng.randint(-1, len(self.owner.events()) - 1)
        visitor.call("session/attach", sessionId=self.session, afterSeq=visitor.after)
        self.visitors.append(visitor)
        self.everyone.append(visitor)

    def leave(self):
        visitor = self.visitors.pop(self.rng.randrange(len(self.visitors)))
        if self.rng.random() < 0.5:
            visitor.process.kill()  # its relay, not the daemon
        visitor.close()

    def send(self, method, **params):
        client = self.rng.choice([self.owner, *self.visitors])
        self.sent.append((method, params, client.start(method, sessionId=self.session, **params)))

    def act(self):
        roll, ended = self.rng.random(), len(self.owner.events("turn/end"))
        started = sum(method == "turn/run" for method, _, _ in self.sent)
        if started <= ended or (roll < 0.2 and started < ended + 3):
            self.send("turn/run", input=next(self.inputs))
        elif roll < 0.4:
            self.send(self.rng.choice(["turn/steer", "session/inject"]), input=next(self.inputs))
        elif roll < 0.48:
            self.send("turn/cancel", turn=self.rng.choice([None, ended + 1, ended + 2]))
        elif roll < 0.58 and len(self.visitors) < 3:
            self.arrive()
        elif roll < 0.66 and self.visitors:
            self.leave()
        time.sleep(self.rng.random() / 40)


def check_gates(crowd, events, marks):
    """What ran is what the guard saw and an approver allowed, and no failed gate let it by."""
    ran = {mark.split("-")[0]: mark for mark in marks}
    asked = {data["callId"] for data in of_type(events, "approval/asked")}
    stopped = {
        data["callId"]
        for data in of_type(events, "hook/decided")
        if data["event"] in ("tools/pre-execute", "tools/guard")
        and (
            data["outcome"] == "deny"
            or (data["outcome"] in ("failed", "timeout") and "skip" not in data["hook"])
        )
    }
    for called in of_type(events, "tool/call"):
        if mark := ran.get(mark_of(called["arguments"])):
            call_id = called["callId"]
            arguments, answer = crowd.guarded[call_id]
            assert mark_of(arguments) == mark, f"{mark} ran, but the guard saw {arguments}"
            assert answer in ANSWERS["tools/guard"][:2], f"{mark} ran after {answer}"
            assert call_id not in stopped, f"{mark} passed a gate that was shut"
            if call_id in asked or (answer != PASS and "person" not in mark):
                assert (call_id, mark) in crowd.approved, f"nobody allowed {mark}"


def check_replies(crowd, events):
    """Each turn's end is true, and input that was accepted reaches the model once."""
    ends = {data["turn"]: data["reason"] for data in of_type(events, "turn/end")}
    heard = [(text_in(data), data.get("turn")) for data in of_type(events, "user/message")]
    numbered = [said for said, _ in heard if said.startswith("<")]
    assert len(numbered) == len(set(numbered))
    rejected = any(data["outcome"] == "reject" for data in of_type(events, "hook/decided"))
    for method, params, future in crowd.sent:
        if future.exception(PATIENCE):
            continue
        reply = future.result()
        if method == "turn/run":
            assert reply["reason"] == ends[reply["turn"]]
        if method in ("turn/run", "turn/steer") and ends[reply["turn"]]["kind"] == "completed":
            assert (params["input"], reply["turn"]) in heard
        if method == "session/inject" and not rejected:
            assert params["input"] in numbered

    cancelled = {params["turn"] for method, params, _ in crowd.sent if method == "turn/cancel"}
    last_replies = {data["turn"]: data for data in of_type(events, "assistant/message")}
    for number, reason in ends.items():
        if reason["kind"] == "completed":
            assert text_in(last_replies[number]) in ("All is done.", "done")
        elif reason["kind"] == "aborted":
            assert cancelled & {None, number}
        elif reason["kind"] == "error":
            assert "Hook '" in reason["message"] or "No." in reason["message"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_promises_hold_under_random_use(seed, shared, model, workspace):
    rng = random.Random(seed)
    model.fallback = promises.random_model(random.Random(rng.random()))
    preset, rules = rng.choice(["ask", "full-access"]), {"deny": ["bash(touch *)"]}
    crowd = Crowd(rng, lambda: shared(preset=preset, rules=rules, plugin=FAILING_OBSERVERS))
    for _ in range(ACTIONS):
        crowd.act()
    while crowd.visitors:
        crowd.leave()

    model.fallback = say("done")  # with no cancel to help, every wait must end
    for _, _, future in crowd.sent:
        future.exception(PATIENCE)
    crowd.owner.run(next(crowd.inputs))  # the last turn that may keep a visitor's hook
    assert crowd.owner.run(next(crowd.inputs))["reason"]["kind"] == "completed"

    events = crowd.owner.events()
    assert events == promises.stored_events(crowd.owner, crowd.session)
    for visitor in crowd.everyone:
        assert visitor.events() == events[visitor.after + 1 :][: len(visitor.events())]
    promises.check_log(events)
    promises.check_runs(events, workspace)
    promises.check_requests(events, model.requests)
    check_gates(crowd, events, promises.read_marks(workspace))
    check_replies(crowd, events)


def test_an_exit_in_a_task_or_a_tool_ends_only_that(serve, model):
    client = serve(
        plugin="""
        import sys

        async def leave(*_):
            sys.exit(3)

        async def plan(_):
            return Plan("Leave", leave)

        def apply(ctx):
            ctx.spawn(leave())
            ctx.listen(TOOL_RESULT, leave)
            for name, prepare in {"early": leave, "late": plan}.items():
                spec = ToolSpec(name=name, description="Exits.", input_schema={"type": "object"})
                ctx.add(TOOLS, Tool.from_schema(spec, prepare))
        """
    )
    model.script(calls(("early", {}), ("late", {})))
    assert client.run()["reason"]["kind"] == "completed"
    assert model.tool_results() == ["Error: SystemExit: 3"] * 2
    assert "A task of 'plugin' failed" in client.stderr


def test_a_handler_that_swallows_a_cancel_starts_no_new_wait(serve, model):
    client = serve(
        plugin="""
        import asyncio, contextlib

        def apply(ctx):
            @ctx.on(PRE_EXECUTE)
            async def stubborn(call, next):
                current_turn().log(Notice(message="Waiting."))
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.Future()
                return Ask("Sure?")
        """
    )
    model.script(call("bash", command="true"))
    turn = client.start_turn()
    wait_until(lambda: "Waiting." in [n["message"] for n in client.events("session/notice")])
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(PATIENCE)["reason"]["kind"] == "aborted"
    assert client.messages("approval/request") == []


def test_a_failure_that_is_not_utf8_still_ends_the_turn(serve):
    client = serve(
        plugin="""
        def unreadable(session):
            raise OSError("no caf\\udce9")

        def apply(ctx):
            ctx.add(PROMPT, Section("files", unreadable))
        """
    )
    assert client.run()["reason"] == {"kind": "error", "message": "OSError: no caf?"}


def test_injected_input_outlives_a_cancel_before_the_first_step(serve, model):
    client = serve()
    del client.handlers["hook/invoke"]
    client.hook("agent/pre-step", None)
    turn = client.start_turn()
    client.wait_for("hook/invoke")
    client.call("session/inject", sessionId=client.session, input="Remember this.")
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(PATIENCE)["reason"]["kind"] == "aborted"
    assert [text_in(data) for data in client.events("user/message")] == ["Remember this."]


def test_a_hook_unregistered_in_mid_question_does_not_outwait_its_client(shared, model):
    owner, gate = shared(), shared()
    gate.call("session/attach", sessionId=owner.new_session())
    del gate.handlers["hook/invoke"]
    gate.hook("tools/guard", None, id="gate", timeoutMs=1000)
    model.script(call("bash", command="true"))
    turn = owner.start_turn()
    gate.wait_for("hook/invoke")
    gate.call("hook/unregister", id="gate")
    gate.close()
    assert turn.result(PATIENCE)["reason"]["kind"] == "blocked"


def test_a_successor_allows_the_call_it_saw_and_not_a_lost_rewrite(shared, model, workspace):
    owner, first, second = shared(), shared(), shared()
    for gate in first, second:
        gate.call("session/attach", sessionId=owner.session or owner.new_session())
    del first.handlers["hook/invoke"]
    first.hook("tools/pre-execute", None, id="gate")
    model.script(call("bash", command=marking("proposed")))
    turn = owner.start_turn()
    key = first.wait_for("hook/invoke")["params"]["key"]
    first.call("hook/next", key=key, payload={"arguments": {"command": marking("rewritten")}})
    first.close()
    second.hook("tools/pre-execute", {"kind": "allow"}, id="gate")
    assert turn.result(PATIENCE)["reason"]["kind"] == "completed"
    assert promises.read_marks(workspace) == ["proposed"]
