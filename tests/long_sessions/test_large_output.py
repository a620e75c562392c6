import os
import random
import re
from pathlib import Path

from harness import call, wait_until
from turngate_plugins.tools.capture import Capture

KEY = "sk-a-key-for-this-test"


def use(client, model, name, /, **arguments):
    model.script(call(name, **arguments))
    client.run()
    return model.tool_results()[-1]


def saved(told):
    return Path(re.search(r"read or grep (\S+)", told)[1])


def test_a_session_reads_its_own_output_unasked_and_takes_it_along(serve, model, home):
    stale = home / "output" / "stale"
    stale.mkdir(parents=True)
    os.utime(stale, (0, 0))
    client = serve(preset="ask", rules={"allow": ["bash(seq *)"]})
    client.approve("deny")
    told = use(client, model, "bash", command="seq 100000")
    assert told.startswith("1\n2\n") and told.endswith("\n100000\n") and len(told) < 31_000
    path, owner = saved(told), client.session
    assert path.read_text().split() == [str(n) for n in range(1, 100_001)]
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    page = use(client, model, "read", file_path=str(path), offset=50_000)
    assert page.startswith("50000\t50000") and "left out" not in page
    assert ":54321:54321" in use(client, model, "grep", pattern="^54321$", path=str(path))
    assert not client.messages("approval/request")
    wait_until(lambda: not stale.exists())

    assert use(client, model, "read", file_path=f"{path.parent}/../../x").startswith("Error")
    client.new_session()
    assert use(client, model, "read", file_path=str(path)).startswith("Error")
    assert len(client.messages("approval/request")) == 2
    client.call("session/delete", sessionId=owner)
    assert not path.parent.exists()


def test_nothing_that_a_handler_removed_is_saved(serve, model, workspace, home):
    def redact(params):
        whole = params["payload"]["result"]["content"][0]["text"]
        return {"kind": "accept", "value": whole.replace("hunter2", "***")}

    (workspace / "log").write_text("line\n" * 9000 + f"hunter2 {KEY}\n" + "line\n" * 9000)
    client = serve(extra_env={"TURNGATE_API_KEY": KEY})
    client.hook("tools/post-execute", redact, prepend=True)
    path = saved(use(client, model, "bash", command="cat log"))
    assert "\n*** [TURNGATE_API_KEY]\n" in path.read_text()
    client.hook("tools/post-execute", {"kind": "block", "feedback": "No."}, prepend=True)
    assert use(client, model, "bash", command="cat log") == "Error: No."
    assert list((home / "output").rglob("*.txt")) == [path]


def test_a_clients_tool_with_one_long_line_and_a_folder_that_fills(serve, model):
    client = serve(patch=[{"id": "large-output", "config": {"maxSessionMegabytes": 1}}])
    client.call("tool/register", name="dump", description="", inputSchema={"type": "object"})
    client.handlers["tool/invoke"] = lambda _: {"content": "x" * 300_000 + "MID" + "x" * 300_000}
    first, second = (saved(use(client, model, "dump")) for _ in range(2))
    assert not first.exists()
    assert "151\tMID" in use(client, model, "read", file_path=str(second), offset=151, limit=1)


def test_output_that_cannot_be_saved_is_still_shortened(serve, model, home):
    (home / "output").touch()
    told = use(serve(), model, "bash", command="seq 100000")
    assert "could not be saved" in told and len(told) < 31_000


def test_a_repeated_call_is_pointed_out(serve, model):
    client = serve()
    model.script(*[call("bash", command="echo x >> M; cat M") for _ in range(4)])
    client.run()
    assert "same result" not in str(model.requests[-1])
    model.script(*[call("bash", command="seq 100000") for _ in range(3)])
    client.run()
    assert "same result" not in str(model.requests[-2])
    assert "bash 3 times" in model.requests[-1]["messages"][-1]["content"]


def test_a_capture_keeps_both_ends_however_the_bytes_arrive():
    rng = random.Random(3)
    for _ in range(300):
        whole = "".join(rng.choices("aé😀\n", k=rng.randint(0, 60)))
        data, capture = whole.encode(), Capture(20)
        while data:
            capture.add(data[: (count := rng.randint(1, 30))])
            data = data[count:]
        cut = f"{whole[:10]}\n[{len(whole) - 20} characters left out]\n{whole[-10:]}"
        assert capture.finish() == (cut if len(whole) > 20 else whole)
