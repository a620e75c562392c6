"""One process, two connections, each with its own launch."""

import asyncio
import json
import socket

from harness import call, say
from turngate.kernel.launch import Home, Launch
from turngate.server.daemon import Daemon
from turngate.server.transports import serve_socket
from turngate_protocol.framing import LineFraming


def test_two_launches_share_no_environment_key_or_preset(home, workspace, env, model):
    async def turn(daemon, name, preset):
        flags = (
            {"id": "model", "config": {"default": f"compatible/{name}", "baseUrl": model.url}},
            {"id": "permissions", "config": {"preset": preset}},
            {"id": "session-title", "disabled": True},
        )
        own = env | {"WHO": name, "TURNGATE_API_KEY": f"key-of-{name}"}
        ours, theirs = socket.socketpair()
        launch = Launch(own, workspace, flags=flags)
        serving = asyncio.create_task(serve_socket(daemon, launch, LineFraming(), theirs))
        reader, writer = await asyncio.open_connection(sock=ours)

        async def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            writer.write(json.dumps(request).encode() + b"\n")
            while "id" not in (message := json.loads(await reader.readline())):
                pass
            return message["result"]

        await ask("initialize", capabilities={})
        session = await ask("session/new", cwd=str(workspace))
        result = await ask("turn/run", sessionId=session["sessionId"], input="Go.")
        writer.close()
        await serving
        return result

    async def scenario():
        daemon = Daemon(Home(home, home))
        results = await asyncio.gather(
            turn(daemon, "a", "full-access"),
            turn(daemon, "b", "full-access"),
            turn(daemon, "c", "ask"),
        )
        await daemon.close()
        return results

    touch = call("bash", command="touch by-$WHO")
    model.fallback = lambda request: (
        say("ok") if request["messages"][-1]["role"] == "tool" else touch
    )
    results = asyncio.run(scenario())
    assert sorted(path.name for path in workspace.iterdir()) == ["by-a", "by-b"]
    assert [len(result["denied"]) for result in results] == [0, 0, 1]
    assert {headers["Authorization"] for headers in model.headers} == {
        f"Bearer key-of-{name}" for name in "abc"
    }
