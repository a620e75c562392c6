"""Anthropic Messages and OpenAI Responses, through the daemon."""

import base64
import json
import threading

import pytest

from harness import Raw, sse
from harness.apis import EVENTS, Call, Thought, ThreeApis, history, refusal, reply
from harness.model import delta

MODELS = {"anthropic": "anthropic/claude-sonnet-5-6", "openai": "openai/gpt-6.2-sol"}
QUICK = {"id": "retry", "config": {"firstDelayMs": 1, "maxRetries": 1}}
NO_RETRY = {"id": "retry", "disabled": True}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
THOUGHTS = [Thought("hm", "SIGNED-1"), "First.", Thought("", "SIGNED-2"), "Next.", Call("a")]

both = pytest.mark.parametrize("api", MODELS)


@pytest.fixture
def model():
    server = ThreeApis()
    yield server
    server.close()
    assert server.refusals == []


@pytest.fixture
def start(serve, model):
    variables = {
        "ANTHROPIC_API_KEY": "for-anthropic",
        "ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"),
        "OPENAI_API_KEY": "for-openai",
        "OPENAI_BASE_URL": model.url,
        "TURNGATE_BASE_URL": model.url,
    }

    def start(api, **options):
        return serve(model=["--model", MODELS[api]], extra_env=variables, **options)

    return start


def add_tool(client, name, content="ran"):
    client.call("tool/register", name=name, description="", inputSchema={"type": "object"})
    client.handlers["tool/invoke"] = lambda _: {"content": content}


def signed(request):
    return json.dumps(request).count("SIGNED")


@both
def test_a_reply_goes_back_as_it_came_and_only_to_its_model(start, model, api):
    model.script(reply(api, *THOUGHTS))
    client = start(api)
    assert client.run()["usage"] == {"inputTokens": 18, "outputTokens": 6, "cachedTokens": 8}
    assert client.events("assistant/message")[0]["contextWindow"] > 900_000
    assert model.headers[0]["Authorization"] == f"Bearer for-{api}"
    sent = history(model.requests[1])[-6:-1]
    if api == "anthropic":
        assert sent == [
            {"type": "thinking", "thinking": "hm", "signature": "SIGNED-1"},
            {"type": "text", "text": "First."},
            {"type": "redacted_thinking", "data": "SIGNED-2"},
            {"type": "text", "text": "Next."},
            {"type": "tool_use", "id": "a", "name": "glob", "input": {"pattern": "*"}},
        ]
    else:
        assert sent == [e["item"] for e in EVENTS[api](*THOUGHTS) if e["type"].endswith("done")]

    session = client.session
    client.close()
    client = start(api)
    client.session = client.call("session/attach", sessionId=session)["sessionId"]
    for name in [f"{api}/other", MODELS[api]]:
        client.call("session/update", sessionId=session, model=name)
        client.run()
    assert [*map(signed, model.requests)] == [0, 2, 0, 2]
    before, after = history(model.requests[1]), history(model.requests[3])
    assert after[: len(before)] == before

    add_tool(client, "late")  # which only Anthropic's signatures are bound to
    client.run()
    assert signed(model.requests[-1]) == (0 if api == "anthropic" else 2)


@both
def test_reasoning_is_left_out_when_switched_off_or_when_it_led_to_nothing(start, model, api):
    off = {"id": f"provider-{api}", "config": {"replayReasoning": False}}
    client = start(api)
    model.script(reply(api, Thought("hm", "SIGNED"), " ", end="limit"))
    assert [client.run()["reason"]["kind"] for _ in range(2)] == ["max-tokens", "completed"]
    client.new_session(patch=[off])
    model.script(reply(api, *THOUGHTS))
    client.run()
    assert [*map(signed, model.requests)] == [0] * 4


def test_refused_signatures_are_dropped_once_and_for_good(start, model):
    bound = refusal(400, "This block is bound to a different conversation.")
    later = reply("anthropic", Thought("so", "LATER"), Call("b"))
    model.script(reply("anthropic", *THOUGHTS), bound, later)
    client = start("anthropic")
    assert client.run()["text"] == "done"
    assert [*map(signed, model.requests)] == [0, 2, 0, 0]
    assert "LATER" in json.dumps(model.requests[-1])
    model.script(bound, bound)
    assert "different conversation" in client.run()["reason"]["message"]
    assert len(model.requests) == 6


@both
@pytest.mark.parametrize(("kind", "signatures"), [("TextDelta", 1), ("ReasoningDelta", 0)])
def test_what_a_stream_handler_took_out_is_not_replayed(start, model, api, kind, signatures):
    plugin = f"""
        def apply(ctx):
            @ctx.on(STREAM)
            async def hide(request, next):
                async for chunk in next(request):
                    hidden = isinstance(chunk, {kind})
                    yield chunk.replace(text=chunk.text.replace("§", "[x]")) if hidden else chunk
    """
    thought, text = ("hm", "a § b") if signatures else ("§", "a [x] b")
    model.script(reply(api, Thought(thought, "SIGNED"), text, Call("a")))
    client = start(api, plugin=plugin)
    client.run()
    sent = str(history(model.requests[1]))
    assert "a [x] b" in sent and "§" not in sent + str(client.events("assistant/message"))
    assert signed(model.requests[1]) == signatures


def test_switching_between_all_three_apis_with_foreign_call_ids(start, model):
    client = start("anthropic")
    for number, api in enumerate(
        ["chat", "anthropic", "openai", "chat", "openai", "anthropic", "chat"]
    ):
        call = Call(f"functions.glob:{number}|" + "x" * 70)
        if api == "chat":
            made = {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            model.script(Raw([sse(delta("stop", tool_calls=[made], reasoning="SIGNED-chat"))]))
        else:
            model.script(reply(api, Thought("hm", f"SIGNED-{api}"), call))
        session = client.session or client.new_session()
        client.call("session/update", sessionId=session, model=MODELS.get(api, "compatible/x"))
        assert client.run()["text"] == "done"
        sent = json.dumps(model.requests[-1])
        assert sent.count("SIGNED") == sent.count(f"SIGNED-{api}") > 0
    assert len(model.tool_results()) == 7


@both
def test_calls_without_ids_and_with_empty_or_broken_arguments(start, model, api):
    client = start(api)
    add_tool(client, "ping", "")
    given = ["", "null", "[]", '{"path":"a', "[1]"]
    model.script(reply(api, *[Call(None, "ping", each) for each in given]))
    assert client.run()["text"] == "done"
    assert [result["isError"] for result in client.events("tool/result")] == [0, 0, 0, 1, 1]
    assert [params["call"]["arguments"] for params in client.params("tool/invoke")] == [{}] * 3
    assert len({call["callId"] for call in client.events("tool/call")}) == 5


@both
def test_keep_alives_unknown_events_and_a_huge_event(start, model, api):
    noise = b': ping\n\ndata:\n\ndata: : keepalive\n\nevent: ping\ndata: {"type":"ping"}\n\n'
    huge = "x" * 10_000_000
    model.script(Raw([noise + part.replace(b"\n", b"\r\n") for part in reply(api, huge).parts]))
    result = start(api).run()
    assert result["text"] == huge and result["usage"]["outputTokens"] == 3


@both
def test_errors_after_http_200_and_retry_after(start, model, api):
    client = start(api, patch=[QUICK])
    error = {"type": "overloaded_error", "message": "Busy. Try again in 20ms."}
    shapes = [{"type": "error", "error": error}, {**error, "type": "error"}]
    if api == "openai":
        shapes.append({"type": "response.failed", "response": {"error": error}})
    for shape in shapes:
        broken = Raw([*reply(api, "partial", end=None).parts, sse(shape)])
        model.script(broken, reply(api, "whole"), broken, broken)
        assert client.run()["text"] == "whole"
        assert client.events("request/retry")[-1]["delayMs"] == 20
        assert "Busy" in client.run()["reason"]["message"]

    model.script(refusal(429, **{"Retry-After": "30"}), refusal(529, **{"Retry-After": "86400"}))
    turn = client.start_turn()
    assert client.wait_for_event("request/retry", 2 * len(shapes) + 1)["delayMs"] == 30_000
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(20)["reason"]["kind"] == "aborted"
    assert "Try again after 2" in client.run()["reason"]["message"]


@both
def test_a_cut_off_stream_never_completes_or_runs_a_call(start, model, workspace, api):
    client = start(api, patch=[NO_RETRY, {"id": "model", "config": {"idleTimeoutMs": 1000}}])
    touch, release = Call("a", "bash", '{"command":"touch M"}'), threading.Event()
    unended = reply(api, touch, end=None).parts
    for stream, kind, words in [
        (reply(api, "a", end=None), "error", "ended before"),
        (Raw(unended[:-2]), "error", "ended before"),
        (Raw([*unended, sse(b"[DONE]")]), "error", "ended before"),
        (reply(api, touch, end="limit"), "max-tokens", "limit"),
        (reply(api, touch, end="filter"), "error", "filter"),
        (Raw([*unended, release.wait]), "error", "idleTimeoutMs"),
    ]:
        model.script(stream)
        reason = client.run()["reason"]
        assert reason["kind"] == kind and words in reason["message"]
    release.set()
    assert client.events("tool/call") == [] and not (workspace / "M").exists()


@both
def test_images(start, model, api):
    image = {"type": "image", "mediaType": "image/png", "data": PNG}
    client = start(api)
    add_tool(client, "look", [image])
    model.script(reply(api, Call("a", "look")))
    client.run([image])
    prompt, _, result = history(model.requests[-1])[-3:]
    if api == "anthropic":
        source = {"type": "base64", "media_type": "image/png", "data": PNG}
        assert [prompt] == result["content"] == [{"type": "image", "source": source}]
    else:
        sent = {
            "type": "input_image",
            "image_url": f"data:image/png;base64,{PNG}",
            "detail": "auto",
        }
        assert prompt["content"] == result["output"] == [sent]


def test_effort_limits_and_caching(start, model):
    client = start("anthropic")

    def sent(name, **config):
        client.new_session(model=name, patch=[{"id": "model", "config": config}])
        client.run()
        return model.requests[-1]

    usual = sent(MODELS["anthropic"])
    assert (usual["max_tokens"], usual["thinking"]["type"]) == (64_000, "adaptive")
    assert usual["cache_control"] == usual["system"][0]["cache_control"] == {"type": "ephemeral"}
    chosen = sent(MODELS["anthropic"], effort="max", maxTokens=99)
    assert (chosen["max_tokens"], chosen["output_config"]) == (99, {"effort": "max"})
    assert sent("anthropic/claude-haiku-4-5", effort="low")["thinking"]["budget_tokens"] == 2048
    assert "thinking" not in sent("anthropic/claude-haiku-4-5-20251001")
    assert "thinking" not in sent("anthropic/claude-sonnet-4-6", temperature=0)
    versions = [each["anthropic-version"] for each in model.headers]
    assert versions == [*["2026-10-21"] * 4, "2023-06-01"]

    chosen = sent(MODELS["openai"], effort="high", maxTokens=99)
    assert (chosen["max_output_tokens"], chosen["reasoning"]["effort"]) == (99, "high")
    assert chosen["prompt_cache_key"] == client.session
    assert not sent("openai/gpt-4.1").keys() & {"reasoning", "max_output_tokens", "temperature"}


@both
def test_a_title(start, api):
    client = start(api, patch=[{"id": "session-title", "disabled": False}])
    client.run()
    assert client.wait_for_event("session/title")["title"] == "done"


def test_requests_pass_through_the_proxy(serve, model):
    # Not a loopback name, which would bypass the proxy, but one that only the proxy answers.
    proxy = model.url.removesuffix("/v1").replace("//", "//me:pass@")
    variables = {"HTTP_PROXY": proxy, "ANTHROPIC_API_KEY": "made-up", "OPENAI_API_KEY": "made-up"}
    client = serve(model=["--base-url", "http://model.invalid/v1"], extra_env=variables)
    assert client.run()["text"] == "done"
    assert model.headers[0]["path"] == "http://model.invalid/v1/messages"
    assert (
        model.headers[0]["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:pass").decode()
    )


def test_start_up_imports_no_encoder_or_transport(start):
    plugin = """
        import sys
        def apply(ctx):
            print(*[name for name in sys.modules if "plugins.providers." in name], file=sys.stderr)
    """
    client = start("anthropic", plugin=plugin)
    client.new_session()
    loaded = {w.rpartition(".")[2] for w in client.stderr.split() if "plugins.providers." in w}
    assert loaded == {"model", "anthropic", "openai", "chat", "mock", "retry"}


def test_until_hides_the_key_of_a_plugin_s_provider(
    turngate, model_flags, env, tmp_path, workspace
):
    (tmp_path / "acme.py").write_text(
        "from turngate.api import *\n"
        "def apply(ctx): ctx.add(PROVIDERS, Provider('acme', None, key_variable='ACME_KEY'))\n"
    )
    (patch := tmp_path / "patch.yml").write_text("- insert: [{id: acme, name: ./acme.py}]")
    flags = [*model_flags, "--patch", patch, "--until", 'echo "<$ACME_KEY>" > M']
    done = turngate("run", *flags, "Go", env=env | {"ACME_KEY": "made-up-key"})
    assert done.returncode == 0, done.stderr
    assert (workspace / "M").read_text() == "<>\n"
