import json
import subprocess
import threading

import pytest

from conftest import TURNGATE
from harness import RpcError, call, say, wait_until

BAD_MESSAGES = [
    (b"{not json", -32700),
    (b'"\xff"', -32700),
    (b"[" * 5000, -32700),
    (b"[]", -32600),
    (b"{}", -32600),
    (b'{"id":"x","method":"session/list"}', -32600),
    (b'{"jsonrpc":"2.0","id":{},"method":"session/list"}', -32600),
    (b'{"jsonrpc":"2.0","id":"x","method":7}', -32600),
    (b'{"jsonrpc":"2.0","id":"x","method":"nope"}', -32601),
    (b'{"jsonrpc":"2.0","id":"x","method":"session/new"}', -32602),
    (b'{"jsonrpc":"2.0","id":"x","method":"session/new","params":{"cwd":7}}', -32602),
    (b'{"jsonrpc":"2.0","id":"x","method":"session/new","params":{"cwd":"relative"}}', -32602),
    (b'{"jsonrpc":"2.0","id":"x","method":"session/new","params":["/"]}', -32602),
    (b'{"jsonrpc":"2.0","id":"x","method":"turn/cancel","params":{"sessionId":"?"}}', 1001),
    (b" " * (64 * 1024 * 1024) + b"{}", -32600),
]


def errors(client):
    return [message["error"]["code"] for message in client.received if "error" in message]


@pytest.mark.parametrize("framing", ["headers", "lines"])
def test_a_bad_message_gets_its_error_and_the_next_is_served(serve, framing):
    client = serve("--framing", framing)
    for body, _ in BAD_MESSAGES:
        client.write(client.frame(body))
        assert client.call("session/list") == {"sessions": []}
        wait_until(lambda: errors(client))
    wait_until(lambda: len(errors(client)) == len(BAD_MESSAGES))
    assert errors(client) == [code for _, code in BAD_MESSAGES]
    assert "Traceback" not in client.stderr


def test_params_may_be_missing_or_an_empty_list_and_headers_lower_case(serve):
    client = serve()
    for number, params in enumerate([b"", b',"params":[]', b',"params":null']):
        body = b'{"jsonrpc":"2.0","id":"n%d","method":"session/list"%b}' % (number, params)
        client.write(b"content-length: %d\r\n\r\n%b" % (len(body), body))
    wait_until(lambda: len(client.received) == 4)
    assert [message["result"] for message in client.received[1:]] == [{"sessions": []}] * 3


def test_half_an_emoji_is_replaced_and_its_request_answered(serve, model):
    client = serve()
    for sent, heard in ("a\ud83d", "a\ufffd"), ("\ude00😀\\ud83d", "\ufffd😀\\ud83d"):
        client.run(sent)
        assert model.requests[-1]["messages"][-1]["content"] == heard
    client.run("\ud83d😀")
    assert model.requests[-1]["messages"][-1]["content"] == "\ufffd😀"


def test_the_life_cycle(serve):
    client = serve(initialize=False)
    with pytest.raises(RpcError) as early:
        client.call("session/list")
    reply = client.call("initialize", capabilities={})
    assert reply["capabilities"]["experimental"]["turngate"]["protocolVersion"] == 1
    assert client.call("shutdown") is None
    with pytest.raises(RpcError) as late:
        client.call("session/list")
    client.notify("exit")
    assert (early.value.code, late.value.code, client.process.wait(30)) == (-32002, -32600, 0)


def test_utf8_survives_any_split_under_the_c_locale(serve, model):
    client = serve(extra_env={"LC_ALL": "C"})
    model.script(say("é漢😀\u2028"))
    params = {"sessionId": client.new_session(), "input": "é漢😀"}
    request = {"jsonrpc": "2.0", "id": "u", "method": "turn/run", "params": params}
    for byte in client.frame(json.dumps(request, ensure_ascii=False).encode()):
        client.write(bytes([byte]))
    assert client.wait_for_event("assistant/message")["content"][0]["text"] == "é漢😀\u2028"
    assert model.requests[0]["messages"][-1]["content"] == "é漢😀"


def test_five_megabytes_go_both_ways(serve, model):
    big = "x" * 5_000_000
    model.script(say(big))
    client = serve(patch=[{"id": "model", "config": {"contextWindow": 10**7}}])
    assert client.run(big)["text"] == big
    assert model.requests[0]["messages"][-1]["content"] == big


def test_arguments_keep_odd_keys_and_nested_jsonrpc(serve, model):
    odd = {"jsonrpc": "2.0", "id": 1, "from": {"a-b": None, "_meta": [{"jsonrpc": "2.0"}]}}
    client = serve()
    client.call("tool/register", name="odd", description="", inputSchema={"type": "object"})
    client.hook("tools/pre-execute", {"kind": "next", "payload": {"arguments": odd}})
    client.handlers["tool/invoke"] = lambda p: {"content": json.dumps(p["call"]["arguments"])}
    model.script(call("odd"))
    client.run()
    assert json.loads(model.tool_results()[0]) == odd


def test_a_malformed_error_response_ends_the_wait(serve, model):
    client = serve()
    client.hook("tools/guard", None)
    del client.handlers["hook/invoke"]
    model.script(call("bash", command="true"))
    turn = client.start_turn()
    client.send(id=client.wait_for("hook/invoke")["id"], error="garbage")
    assert "garbage" in turn.result(30)["denied"][0]["reason"]


def test_a_client_that_stops_reading_does_not_stop_the_loop(serve, model, workspace):
    client = serve()
    model.script(say(*["x" * 100_000] * 10), call("bash", command="touch M"))
    client.new_session()
    client.reading.clear()
    turns = [client.start_turn(), client.start_turn()]
    wait_until((workspace / "M").exists)
    client.reading.set()
    assert [turn.result(30)["reason"]["kind"] for turn in turns] == ["completed"] * 2


def test_only_frames_reach_stdout(serve):
    client = serve(
        plugin="""
        import atexit, os, subprocess, sys
        def noise(*_):
            print("printed")
            os.write(1, b"written")
            print("dunder", file=sys.__stdout__, flush=True)
            subprocess.run("echo child; cat", shell=True)
        noise()
        atexit.register(noise)
        def apply(ctx):
            ctx.on(TURN_STOPPING)(noise)
        """
    )
    assert client.run()["text"] == "done"
    assert client.close() == 0
    assert [client.stderr.count(word) for word in ("printed", "written", "dunder", "child")] == [
        3
    ] * 4


def test_closing_stdin_aborts_the_turn_and_still_answers(serve, model):
    client, release = serve(), threading.Event()
    model.script(say("half", lambda: release.wait(30)))
    turn = client.start_turn()
    client.wait_for_event("assistant/chunk")
    assert client.close() == 0
    release.set()
    assert turn.result(30)["reason"]["kind"] == "aborted"


def test_stdin_and_stdout_may_be_files(tmp_path, env, model_flags):
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}
    (tmp_path / "in").write_text(json.dumps(request) + "\r\n")
    with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout:
        argv = [TURNGATE, "serve", "--framing", "lines", *model_flags]
        subprocess.run(argv, stdin=stdin, stdout=stdout, env=env, check=True, timeout=30)
    assert json.loads((tmp_path / "out").read_text())["result"]["serverInfo"]["name"] == "turngate"
