import json
import os
import random
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import call, calls, say, wait_until
from turngate_plugins.bridges.mcp.names import real_name, safe_name

HERE = Path(__file__).parent
LONG = "x" * 89
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def mock(*flags, **settings):
    return {"command": sys.executable, "args": [str(HERE / "mcp_mock.py"), *flags], **settings}


def row(wait_ms=25_000, **servers):
    return [{"id": "mcp", "config": {"servers": servers, "waitMs": wait_ms}}]


def offered(model):
    """The MCP tools of the last request: each name with its description."""
    tools = [tool["function"] for tool in model.requests[-1]["tools"]]
    return {t["name"]: t.get("description") for t in tools if t["name"].startswith("mcp__")}


def notices(client):
    return "\n".join(data["message"] for data in client.events("session/notice"))


def lines(path):
    return path.read_text().split() if path.exists() else []


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.fixture
def use(model):
    """Runs a turn with one call, and gives what the model was told of it."""

    def run(client, name, /, **arguments):
        model.script(call(name, **arguments), say("done"))
        assert client.run()["reason"]["kind"] == "completed"
        return model.tool_results()[-1]

    return run


def test_the_sdk_is_not_imported_without_servers(serve):
    plugin = """
        import sys
        def apply(ctx):
            ctx.listen(TURN_ENDING, lambda turn: turn.log(Notice(message=" ".join(sys.modules))))
    """
    client = serve(plugin=plugin, patch=row(off=mock(disabled=True)))
    client.run()
    loaded = {name.rpartition(".")[2] for name in notices(client).split() if "mcp" in name}
    assert loaded == {"mcp", "plugin"} and "mcp" not in notices(client).split()


def test_names_are_safe_and_distinct():
    rng = random.Random(5)
    pieces = ["a", "_", ".", " ", "é", "\n", "x" * 40, "\ud83d"]
    tools = {"".join(rng.choices(pieces, k=rng.randint(0, 5))) for _ in range(3000)}
    real = {real_name(server, tool) for server in ("a.b", "a_b") for tool in tools}
    real |= set(map(safe_name, real))  # a server may name one tool as we renamed another
    safe = set(map(safe_name, real))
    assert len(safe) == len(real)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in safe)


def test_illegal_names_reach_the_right_tool_and_a_bad_schema_costs_one_tool(serve, model, use):
    client = serve(patch=row(s=mock("bad-schema")))
    client.run()
    names = {real: shown for shown, real in offered(model).items()}
    assert len(names) == 10 and names["a_b"] == "mcp__s__a_b"  # from three pages
    assert "'bad' is left out" in notices(client)
    for real in ("a.b", "a_b", f"{LONG}1", f"{LONG}2"):
        assert use(client, names[real]) == real
    assert "invalid arguments" in use(client, "mcp__s__big", size="x")


def test_rules_go_by_the_real_name_and_a_read_only_hint_still_asks(serve, use, workspace):
    rules = {"deny": ["mcp__s_1__a.b", f"mcp__s_1__{LONG}2"], "allow": ["mcp__s_1"]}
    client = serve(preset="ask", rules=rules, patch=row(**{"s_1": mock(), "s.1": mock()}))
    client.approve("deny")
    for tool in ("a.b", f"{LONG}2"):
        assert "denies this call" in use(client, safe_name(f"mcp__s_1__{tool}"))
    for tool in ("a_b", f"{LONG}1"):
        assert use(client, safe_name(f"mcp__s_1__{tool}")) == tool
    assert not client.messages("approval/request")
    assert use(client, safe_name("mcp__s.1__a_b")).startswith("Error: ")
    assert len(client.messages("approval/request")) == 1
    assert lines(workspace / "M") == ["a_b", f"{LONG}1"]


def test_a_deny_all_hook_sees_every_call(serve, model, workspace):
    client = serve(patch=row(s=mock()))
    client.hook("tools/pre-execute", {"kind": "deny", "reason": "No."})
    model.script(lambda _: calls(*((name, {}) for name in offered(model))))
    client.run()
    assert model.tool_results() == ["Error: No."] * 10
    assert len(client.messages("hook/invoke")) == 10
    assert "tools/call" not in lines(workspace / "heard")


def test_a_crash_is_told_never_replayed_and_restarts_are_bounded(serve, use, workspace):
    crashing = mock("fork", env={"TOKEN": "${SECRET}"})
    client = serve(patch=row(s=crashing, other=mock()), extra_env={"SECRET": "hunter2hunter2"})
    for count in (1, 2, 3):
        said = use(client, "mcp__s__crash")
        assert "status 1" in said and said.endswith("out of cheese ***") and len(said) < 2500
        assert lines(workspace / "M") == ["crash"] * count
    assert "3 starts in 5 minutes" in use(client, "mcp__s__a_b")
    assert use(client, "mcp__other__a_b") == "a_b"
    wait_until(lambda: sum(map(is_running, lines(workspace / "pids"))) == 1)


def test_a_slow_server_joins_at_a_later_turn(serve, model, workspace):
    client = serve(patch=row(50, s=mock("slow")))
    for _ in range(2):
        assert client.run()["reason"]["kind"] == "completed" and not offered(model)
    assert notices(client).count("'s' is still starting") == 1
    (workspace / "go").touch()
    wait_until(lambda: client.run() and offered(model))


def test_servers_that_cannot_start_say_why_and_harm_no_other(serve, use, workspace):
    servers = {
        "stuck": mock("slow", startTimeoutMs=500),
        "absent": {"command": "no-such-program"},
        "unset": mock("${NOT_SET}"),
        "dies": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]},
        "odd": {"url": "127.0.0.1/mcp"},
    }
    client = serve(patch=row(s=mock(), **servers))
    assert use(client, "mcp__s__a_b") == "a_b"
    causes = (
        "within 500 ms",
        "not on PATH",
        "NOT_SET is not set",
        "status 3",
        "no licence",
        "http://",
    )
    assert [cause for cause in causes if cause not in notices(client)] == []
    assert sum(map(is_running, lines(workspace / "pids"))) == 1


def test_a_cancel_or_timeout_tells_the_server_and_keeps_it(serve, model, use, workspace):
    client = serve(patch=row(s=mock(), hasty=mock(timeoutMs=200)))
    model.script(call("mcp__s__hang"))
    turn = client.start_turn()
    wait_until(lambda: "tools/call" in lines(workspace / "heard"))
    client.call("turn/cancel", sessionId=client.session)
    assert turn.result(30)["reason"]["kind"] == "aborted"
    assert use(client, "mcp__s__a_b") == "a_b"
    assert lines(workspace / "heard").count("notifications/cancelled") == 1
    assert "did not answer within 0.2 s" in use(client, "mcp__hasty__hang")
    wait_until(lambda: lines(workspace / "heard").count("notifications/cancelled") == 2)
    assert len(lines(workspace / "pids")) == 2


def test_a_long_line_works_and_one_over_the_limit_fails_alone(serve, use, workspace):
    client = serve(patch=row(s=mock()))
    assert "y" * 1000 in use(client, "mcp__s__big", size=5_000_000)
    assert "more than 16 MiB" in use(client, "mcp__s__big", size=17 << 20)
    assert use(client, "mcp__s__a_b") == "a_b"
    assert len(lines(workspace / "pids")) == 1


def test_kinds_of_result(serve, use):
    def resource(**fields):
        return {"type": "resource", "resource": {"uri": "a://b", **fields}}

    client = serve(patch=row(s=mock()), extra_env={"OPENAI_API_KEY": "sk-not-a-real-key"})
    image = {"type": "image", "mimeType": "image/jpeg"}
    for block, expected in [
        ({"type": "text", "text": "sk-not-a-real-key"}, "[OPENAI_API_KEY]"),
        ({"type": "text", "text": ""}, "(no output)"),
        (resource(text="hi"), "[Resource a://b]\nhi"),
        (resource(blob="AAAA"), "it is binary"),
        ({"type": "resource_link", "uri": "a://b", "name": "b"}, "[Resource b: a://b]"),
        ({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}, "audio is left out"),
        (image | {"data": "AAAA"}, "image is left out"),
        ({"type": "text"}, "malformed"),
    ]:
        assert expected in use(client, "mcp__s__reply", content=[block])
    assert use(client, "mcp__s__reply", content=[], structuredContent={"a": 1}) == '{"a": 1}'
    assert use(client, "mcp__s__reply") == "half an emoji: ?"
    failure = [{"type": "text", "text": "No."}]
    assert use(client, "mcp__s__reply", content=failure, isError=True) == "Error: No."
    use(client, "mcp__s__reply", content=[image | {"data": PNG}])
    assert client.events("tool/result")[-1]["content"][0]["mediaType"] == "image/png"


def test_a_changed_list_applies_at_a_later_turn(serve, model, use):
    client = serve(patch=row(s=mock()))
    use(client, "mcp__s__grow")
    wait_until(lambda: client.run() and "mcp__s__grown" in offered(model))
    assert "mcp__s__grow" not in offered(model)


def test_a_server_gets_its_own_clients_environment(shared, use, workspace):
    shared(extra_env={"USER": "first", "ONLY_FIRST": "1"})  # this one starts the daemon
    server = mock("${WHO}", "${NOT_SET:-else}", env={"GIVEN": "${WHO}!", "PORT": 80})
    client = shared(
        patch=row(s=server), extra_env={"WHO": "$me", "OPENAI_API_KEY": "sk-unreal-key"}
    )
    seen = json.loads(use(client, "mcp__s__env"))
    assert not seen.keys() & {"USER", "ONLY_FIRST", "OPENAI_API_KEY"}
    assert (seen["WHO"], seen["GIVEN"], seen["PORT"]) == ("$me", "$me!", "80")
    assert (seen["cwd"], seen["argv"]) == (str(workspace), ["$me", "else"])


@pytest.mark.parametrize("ending", ["stdin", "sigterm"])
def test_no_process_outlives_the_daemon(serve, workspace, ending):
    client = serve(patch=row(0, s=mock("fork"), starting=mock("fork", "slow")))
    client.run()
    wait_until(lambda: len(lines(workspace / "pids")) == 4)
    wait_until(lambda: "tools/list" in lines(workspace / "heard"))
    assert all(map(is_running, lines(workspace / "pids")))
    client.process.stdin.close() if ending == "stdin" else client.process.terminate()
    client.process.wait(30)
    wait_until(lambda: not any(map(is_running, lines(workspace / "pids"))))
    assert "Traceback" not in client.stderr


@pytest.mark.parametrize(
    ("servers", "complaint"),
    [
        ({"s": {}}, "either `command`"),
        ({"s": {"command": "a", "url": "http://127.0.0.1"}}, "either `command`"),
        ({"s": {"comand": "a"}}, "did you mean 'command'"),
        ({"a__b": {"command": "a"}}, "holds '__'"),
    ],
)
def test_bad_configuration(turngate, home, servers, complaint):
    (home / "config.yml").write_text(json.dumps(row(**servers)))
    done = turngate("config")
    assert done.returncode == 2 and complaint in done.stderr


@pytest.fixture
def http_server(env):
    started = []

    def start(port=0, *certificate):
        argv = [sys.executable, HERE / "mcp_http_server.py", str(port), *certificate]
        started.append(subprocess.Popen(argv, env=env, stdout=subprocess.PIPE))
        return started[-1], int(started[-1].stdout.readline())

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_http(serve, model, use, http_server):
    process, port = http_server()
    url = f"http://127.0.0.1:{port}/mcp"
    servers = row(s={"url": url, "headers": {"Authorization": "Bearer ${T}"}}, bare={"url": url})
    client = serve(patch=servers, extra_env={"T": "open-sesame\n"})
    assert use(client, "mcp__s__big", size=3) == "yyy"
    assert "HTTP 401. Check its `headers`." in notices(client)
    assert "y" * 1000 in use(client, "mcp__s__big", size=5_000_000)
    assert use(client, "mcp__s__big", size=17 << 20).startswith("Error: ")
    assert use(client, "mcp__s__grow") == "grew"
    wait_until(lambda: client.run() and "mcp__s__grown" in offered(model))
    process.kill()
    process.wait()
    assert "was not repeated" in use(client, "mcp__s__big", size=1)
    http_server(port)
    assert use(client, "mcp__s__big", size=1) == "y"


def test_the_launchs_certificates_are_used(serve, use, http_server, tmp_path):
    key, certificate, both = (tmp_path / name for name in ("key", "certificate", "both"))
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    both.write_text(key.read_text() + certificate.read_text())
    url = f"https://127.0.0.1:{http_server(0, both)[1]}/mcp"
    servers = row(s={"url": url, "headers": {"Authorization": "Bearer open-sesame"}})
    trusting = serve(patch=servers, extra_env={"SSL_CERT_FILE": str(certificate)})
    assert use(trusting, "mcp__s__big", size=1) == "y"
    wary = serve(patch=servers)
    wary.run()
    assert "certificate verify failed" in notices(wary)


def test_the_launchs_proxy_is_used(serve):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(30)
        variables = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        serve(patch=row(0, s={"url": "http://mcp.invalid/mcp"}), extra_env=variables).run()
        with proxy.accept()[0] as asked:
            assert asked.recv(4096).startswith(b"POST http://mcp.invalid/mcp ")


def test_sessions_share_a_server_which_ends_with_the_last(serve, use, workspace):
    client = serve(patch=row(s=mock("fork")))
    sessions = []
    for _ in range(2):
        sessions.append(client.new_session())
        assert use(client, "mcp__s__a_b") == "a_b"
    client.call("session/delete", sessionId=sessions[0])
    assert use(client, "mcp__s__a_b") == "a_b" and len(lines(workspace / "pids")) == 2
    client.call("session/delete", sessionId=sessions[1])
    wait_until(lambda: not any(map(is_running, lines(workspace / "pids"))))


def real_server(name, *args):
    program = HERE.parent / "node_modules" / ".bin" / f"mcp-server-{name}"
    if not program.exists() and os.environ.get("CI") != "true":
        pytest.skip("the real MCP servers are not installed: `make test` does that, with npm")
    return {"command": str(program), "args": list(args)}


def test_the_real_filesystem_server(serve, use, workspace):
    client = serve(patch=row(fs=real_server("filesystem", ".")))
    path = workspace / "a.txt"
    use(client, "mcp__fs__write_file", path=str(path), content="é漢😀")
    assert path.read_text() == use(client, "mcp__fs__read_text_file", path=str(path)) == "é漢😀"
    assert use(client, "mcp__fs__read_text_file", path=f"{path}.no").startswith("Error: ")
    assert notices(client) == ""


def test_the_real_everything_server(serve, use):
    client = serve(patch=row(all=real_server("everything", "stdio")))
    assert use(client, "mcp__all__echo", message="hi") == "Echo: hi"
    assert "42" in use(client, "mcp__all__get-sum", a=40, b=2)
    assert "humidity" in use(client, "mcp__all__get-structured-content", location="Chicago")
    assert "[Resource " in use(client, "mcp__all__get-resource-reference")
    use(client, "mcp__all__get-tiny-image")
    assert "image" in [block["type"] for block in client.events("tool/result")[-1]["content"]]
    assert notices(client) == ""
