"""Read steps through a stack of remote hooks, which delegate by answering or by `hook/next`."""

from _rig import rig
from _turns import metered, started, steps

COUNT = 30


def measure(bench, client, depth, style):
    def answer(_):
        return {"kind": "next"}

    def wrap(params):
        return client.call("hook/next", key=params["key"])

    session = client.new_session()
    for _ in range(depth):
        client.hook("tools/pre-execute", wrap if style == "wrap" else answer, sessionId=session)
    client.received.clear()
    name = f"a read step under {depth} hooks" + (f" that {style}" if depth else "")
    with steps(bench, "read", COUNT), metered(name, COUNT, client.process.pid):
        client.run()
    assert len(client.messages("hook/invoke")) == depth * COUNT


with rig() as bench, started(bench) as client:
    with steps(bench, "read", 3):
        client.run()
    measure(bench, client, 0, None)
    for style in ("answer", "wrap"):
        for depth in (10, 100):
            measure(bench, client, depth, style)
