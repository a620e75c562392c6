"""Which model is asked, at which server, with which key."""

from urllib.parse import urlsplit

import pytest

from harness import Model, RpcError
from turngate_plugins.providers.network import proxy_for


@pytest.fixture
def second_server():
    server = Model()
    yield server
    server.close()


def complaint(client, **session):
    """Why no turn can run, whether that is said at once or as the turn's end."""
    try:
        client.new_session(**session)
        reason = client.run()["reason"]
    except RpcError as error:
        return str(error)
    assert reason["kind"] == "error"
    return reason["message"]


def test_a_key_chooses_the_default_model_and_that_is_said(serve, model):
    client = serve(model=["--base-url", model.url], extra_env={"OPENROUTER_API_KEY": " made-up\n"})
    client.run()
    assert model.requests[0]["model"] == "openrouter/auto"
    assert model.headers[0]["Authorization"] == "Bearer made-up"
    notices = client.call("session/new", cwd=str(client.cwd))["notices"]
    assert "OPENROUTER_API_KEY is set" in notices[0]
    available = [row["id"] for row in client.call("model/list")["models"] if row["available"]]
    assert available == ["openrouter/openrouter/auto"]


def test_what_is_missing_is_named(serve, model):
    client = serve(model=["--base-url", model.url], extra_env={"GEMINI_API_KEY": " "})
    assert "DEEPSEEK_API_KEY, OPENROUTER_API_KEY" in complaint(client)
    assert "Export GEMINI_API_KEY" in complaint(client, model="gemini/x")
    assert "did you mean 'ollama'" in complaint(client, model="olama/x")
    assert "PROVIDER/MODEL" in complaint(client, model="qwen3")
    assert model.requests == []

    client.new_session(model="ollama/library/qwen3:8b")
    client.run()
    assert model.requests[0]["model"] == "library/qwen3:8b"
    assert "Authorization" not in model.headers[0]
    assert client.events("assistant/message")[0]["contextWindow"] == 128_000


def test_compatible_needs_a_base_url(serve, model):
    client = serve(model=["--model", "compatible/x"], extra_env={"OLLAMA_BASE_URL": model.url})
    assert "--base-url" in complaint(client)


def test_the_base_url_gets_no_other_provider_s_key(serve, model, second_server):
    variables = {
        "TURNGATE_API_KEY": "for-compatible",
        "DEEPSEEK_API_KEY": "for-deepseek",
        "DEEPSEEK_BASE_URL": second_server.url + "/",
    }
    client = serve(extra_env=variables)
    client.run()
    client.new_session(model="deepseek/x")
    client.run()
    assert [sent["Authorization"] for sent in model.headers] == ["Bearer for-compatible"]
    assert [(sent["Authorization"], sent["path"]) for sent in second_server.headers] == [
        ("Bearer for-deepseek", "/v1/chat/completions")
    ]


def test_settings_are_sent_only_when_set(serve, model):
    config = {"maxTokens": 9, "temperature": 0, "effort": "low", "contextWindow": 4096}
    serve().run()
    client = serve(patch=[{"id": "model", "config": config}])
    client.run()
    fields = ["max_tokens", "temperature", "reasoning_effort"]
    assert not model.requests[0].keys() & fields
    assert [model.requests[1][field] for field in fields] == [9, 0, "low"]
    assert client.events("assistant/message")[0]["contextWindow"] == 4096


def test_loopback_bypasses_the_proxy(serve, model, second_server):
    serve(extra_env={"HTTP_PROXY": second_server.url.removesuffix("/v1")}).run()
    assert (len(model.requests), len(second_server.requests)) == (1, 0)


@pytest.mark.parametrize(
    ("env", "proxy"),
    [
        ({"HTTPS_PROXY": "proxy.test:1"}, "http://proxy.test:1"),
        ({"all_proxy": "http://proxy.test"}, "http://proxy.test"),
        ({"HTTP_PROXY": "http://proxy.test"}, None),
        ({"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": "other.test, .model.test"}, None),
    ],
)
def test_proxy_variables(env, proxy):
    assert proxy_for(urlsplit("https://api.model.test/v1"), env) == proxy


def test_the_mock_serves_its_script_to_each_session_and_then_improvises(serve, model):
    script = [{"calls": [{"name": "echo", "arguments": {"text": "hi"}}]}, {"text": "Scripted."}]
    client = serve(
        model=["--model", "mock/any", "--base-url", model.url],
        patch=[{"id": "provider-mock", "config": {"script": script}}],
    )
    client.call("tool/register", name="echo", description="", inputSchema={"type": "object"})
    client.handlers["tool/invoke"] = lambda params: {"content": params["call"]["arguments"]["text"]}
    for _ in range(2):
        client.new_session()
        assert client.run()["text"] == "Scripted."
    assert client.run("请echo一句话")["text"] == "The tool answered: 请echo一句话"
    assert "is scripted" in client.run("echoes")["text"]
    assert model.requests == []
