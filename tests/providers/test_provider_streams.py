"""What servers really send, through the daemon."""

import base64
import email.utils
import json
import threading
import time

import pytest

from harness import Raw, calls, say, sse
from harness.model import delta

QUICK = {"id": "retry", "config": {"firstDelayMs": 1, "maxRetries": 1}}
NO_RETRY = {"id": "retry", "disabled": True}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()


def piece(arguments, name=None, **marks):
    return delta(tool_calls=[{**marks, "function": {"name": name, "arguments": arguments}}])


def stream(*events, finish="stop"):
    return Raw([*map(sse, events), sse(delta(finish), b"[DONE]")])


def refusal(status, error="no", **headers):
    return Raw([json.dumps({"error": error}).encode()], status, headers)


def replies(request):
    return [message for message in request["messages"] if message["role"] == "assistant"]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def test_calls_without_index_or_id(serve, model, workspace):
    (workspace / "a").write_text("first")
    (workspace / "b").write_text("second")
    start, a, b = '{"file_path":', '"a"}', '"b"}'
    client = serve()
    for events in [
        [piece(start, "read", id="x"), piece(a), piece(start, "read", id="y"), piece(b)],
        [
            *[piece(start, "read", index=0, id="x"), piece(start, "read", index=1, id="y")],
            *[piece(a, index=0), piece(b, index=1)],
        ],
        [piece(start, "read"), piece(a), piece(start, "read"), piece(b)],
    ]:
        model.script(stream(*events), say("ok"))
        assert client.run()["reason"]["kind"] == "completed"
        first, second = model.tool_results()[-2:]
        assert "first" in first and "second" in second
    assert len({call["callId"] for call in client.events("tool/call")}) == 6


def test_empty_arguments_are_an_object_and_broken_ones_never_run(serve, model):
    client = serve()
    client.call("tool/register", name="ping", description="", inputSchema={"type": "object"})
    client.handlers["tool/invoke"] = lambda _: {"content": "ran"}
    given = ["", None, "null", "[]", '{"path":"a', "[1]"]
    model.script(stream(*[piece(each, "ping", index=at) for at, each in enumerate(given)]))
    client.run()
    results = model.tool_results()
    assert results[:4] == ["ran"] * 4
    assert [result.startswith("Error") for result in results[4:]] == [True, True]
    assert [params["call"]["arguments"] for params in client.params("tool/invoke")] == [{}] * 4


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_sent_back_after_a_restart_unless_switched_off(serve, model, field):
    model.script(stream(delta(**{field: "hm"}), piece('{"pattern":"*"}', "glob")))
    client = serve()
    client.run()
    assert replies(model.requests[-1])[0][field] == "hm"
    for switch, expected in [(True, "hm"), (False, None)]:
        session = client.session
        client.close()
        config = {"replayReasoning": {"compatible": switch}}
        client = serve(patch=[{"id": "provider-chat", "config": config}])
        client.session = client.call("session/attach", sessionId=session)["sessionId"]
        client.run()
        assert replies(model.requests[-1])[0].get(field) == expected


def test_deepseek_gets_reasoning_on_every_reply(serve, model):
    flags = ["--model", "deepseek/x", "--base-url", model.url]
    client = serve(model=flags, extra_env={"DEEPSEEK_API_KEY": "made-up-key"})
    model.script(stream(delta(reasoning_content="hm"), piece('{"pattern":"*"}', "glob")))
    client.run()
    client.run()
    sent = [(each["reasoning_content"], each["content"]) for each in replies(model.requests[-1])]
    assert sent == [("hm", ""), ("", "done")]


def test_signatures_go_back_only_to_their_model(serve, model):
    extra = {"google": {"thought_signature": "SIGNED-call"}}
    details = [{"type": "reasoning.text", "text": "hm", "signature": "SIGNED-thought"}]
    call = piece('{"pattern":"*"}', "glob", extra_content=extra)
    model.script(stream(delta(reasoning_details=details), call))
    client = serve()
    client.run()
    for name in ["compatible/other", "compatible/test"]:
        client.call("session/update", sessionId=client.session, model=name)
        client.run()
    _, same, other, same_again = model.requests
    for request in (same, same_again):
        assert replies(request)[0]["reasoning_details"] == details
        assert replies(request)[0]["tool_calls"][0]["extra_content"] == extra
    assert "SIGNED" not in json.dumps(other)


def test_keep_alives_and_a_huge_event(serve, model):
    huge = "x" * 5_000_000
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "prompt_cache_hit_tokens": 4}
    parts = [
        sse(delta(content="a")),
        b": ping\n\ndata:\n\ndata: : keepalive\n\n",
        sse(delta(content=huge), delta("stop")).replace(b"\n", b"\r\n"),
        sse({"choices": [], "usage": usage}, b"[DONE]"),
    ]
    model.script(Raw(parts))
    result = serve().run()
    assert result["text"] == "a" + huge
    assert result["usage"] == {"inputTokens": 9, "outputTokens": 3, "cachedTokens": 4}


def test_an_error_after_http_200_is_retried_and_then_reported(serve, model):
    broken = Raw([sse(delta(content="a")), sse({"error": {"message": "overloaded"}})])
    model.script(broken, say("whole"), broken, broken)
    client = serve(patch=[QUICK])
    assert client.run()["text"] == "whole"
    assert "overloaded" in client.events("request/retry")[0]["message"]
    reason = client.run()["reason"]
    assert reason["kind"] == "error" and "overloaded" in reason["message"]


def test_a_cut_off_stream_never_completes_or_runs_a_call(serve, model, workspace, release):
    client = serve(patch=[NO_RETRY, {"id": "model", "config": {"idleTimeoutMs": 500}}])
    touch = piece('{"command":"touch M"}', "bash")

    def hang_up():
        raise ConnectionResetError

    for reply, kind, words in [
        (Raw([sse(delta(content="a"))]), "error", "ended before"),
        (Raw([sse(piece('{"command":"touch M', "bash"))]), "error", "ended before"),
        (Raw([sse(touch), hang_up]), "error", "broke"),
        (stream(touch, finish="length"), "max-tokens", "limit"),
        (stream(touch, finish="content_filter"), "error", "filter"),
        (stream(touch, finish="insufficient_system_resource"), "error", "gave up"),
        (Raw([sse(touch), release.wait]), "error", "idleTimeoutMs"),
    ]:
        model.script(reply)
        reason = client.run()["reason"]
        assert reason["kind"] == kind and words in reason["message"]
    assert client.events("tool/call") == [] and not (workspace / "M").exists()


def test_a_server_that_stays_open_after_done_does_not_hold_the_turn(serve, model, release):
    model.script(Raw([*say("whole").parts, release.wait]))
    assert serve().run()["text"] == "whole"


def test_retry_after(serve, model):
    client = serve()
    in_a_minute = email.utils.formatdate(time.time() + 60, usegmt=True)
    cases = [("30", 30_000, 30_000), (in_a_minute, 30_000, 60_000), ("soon", 375, 500)]
    for count, (header, least, most) in enumerate(cases, 1):
        model.script(refusal(429, **{"Retry-After": header}))
        turn = client.start_turn()
        assert least <= client.wait_for_event("request/retry", count)["delayMs"] <= most
        if least > 1000:
            client.call("turn/cancel", sessionId=client.session)
        assert turn.result(20)["reason"]["kind"] == ("aborted" if least > 1000 else "completed")
    assert len(model.requests) == 4

    model.script(refusal(429, **{"Retry-After": "86400"}))
    message = client.run()["reason"]["message"]
    assert "Try again after 2" in message and len(client.events("request/retry")) == 3


def test_errors_are_classified_and_say_what_to_do(serve, model):
    client = serve(
        patch=[NO_RETRY, {"id": "compaction", "disabled": True}],
        extra_env={"TURNGATE_API_KEY": "made-up-key"},
    )
    client.hook("agent/request-error", {"kind": "next"})
    page = Raw([b"<html>Welcome</html>"], headers={"Content-Type": "text/html"})
    for reply, kind, words in [
        (refusal(401, "made-up-key is \x1bwrong"), "fatal", "[TURNGATE_API_KEY] is wrong"),
        (refusal(404), "fatal", "base URL"),
        (refusal(429, {"code": "insufficient_quota"}), "fatal", "credit"),
        (refusal(400, {"type": "exceed_context_size_error"}), "overflow", "context window"),
        (refusal(500, "Maximum context length is 5"), "overflow", "context window"),
        (refusal(503), "transient", "503"),
        (refusal(503, **{"x-should-retry": "false"}), "fatal", "503"),
        (Raw([b"Bad gateway"], 502), "transient", "Bad gateway"),
        (refusal(307, Location=f"{model.url}/moved"), "fatal", "Redirects"),
        (page, "fatal", "no event stream"),
        (stream(delta(content=5)), "fatal", "format"),
    ]:
        model.script(reply)
        assert words in client.run()["reason"]["message"]
        assert client.params("hook/invoke")[-1]["payload"]["failure"]["kind"] == kind
    assert {sent["path"] for sent in model.headers} == {"/v1/chat/completions"}


def test_images_and_file_mentions(serve, model, workspace):
    image = {"type": "image", "mediaType": "image/png", "data": PNG}
    client = serve(patch=[{"id": "file-references", "disabled": True}])
    client.call("tool/register", name="look", description="", inputSchema={"type": "object"})
    client.handlers["tool/invoke"] = lambda _: {"content": [image]}
    model.script(calls(("look", {}), ("look", {})))
    client.run([image, {"type": "file", "path": f"{workspace}/a", "startLine": 2, "endLine": 3}])
    sent = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    prompt, _, *results, attached = model.requests[-1]["messages"][-5:]
    assert prompt["content"] == [
        sent,
        {"type": "text", "text": f"[File: {workspace}/a, lines 2-3]"},
    ]
    assert [result["content"] for result in results] == ["The image follows."] * 2
    assert attached["role"] == "user" and attached["content"].count(sent) == 2


def test_one_connection_serves_every_step(serve, model):
    threads = []  # the server has one for each connection

    def reply(_):
        threads.append(threading.current_thread())
        return say("ok")

    model.fallback = reply
    client = serve()
    for number in range(3):
        client.run(f"prompt {number}")
    assert len(set(threads)) == 1
    history = [message["content"] for message in model.requests[-1]["messages"][-5:]]
    assert history == ["prompt 0", "ok", "prompt 1", "ok", "prompt 2"]


def test_a_kept_connection_that_the_server_closed_is_replaced_at_once(serve, model):
    def hang_up(_):
        raise ConnectionResetError

    model.script(say("one"), hang_up, say("two"), hang_up, hang_up)
    client = serve(patch=[NO_RETRY])
    assert [client.run()["text"] for _ in range(2)] == ["one", "two"]
    assert "broke" in client.run()["reason"]["message"]
