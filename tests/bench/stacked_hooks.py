"""Read steps through a stack of remote hooks, which delegate by answering or by `hook/next`."""

from _rig import rig
from _turns import metered, started, steps

COUNT = 50


class Delegator(list):
    """Stands in for a client's `received`, and answers at once: a thread costs more than a hook."""

    def __init__(self, client, wraps):
        self.client, self.wraps, self.asked = client, wraps, 0

    def append(self, message):
        if message.get("method") != "hook/invoke":
            return
        self.asked += 1
        if self.wraps:
            inner = self.client.start("hook/next", key=message["params"]["key"])
            inner.add_done_callback(lambda _: self.client.respond(message, inner.result()))
        else:
            self.client.respond(message, {"kind": "next"})


def measure(bench, client, name, depth, wraps=False):
    session = client.new_session()
    for number in range(depth):
        id = f"{name} {number}"
        client.call("hook/register", id=id, event="tools/pre-execute", sessionId=session)
    client.received = Delegator(client, wraps)
    with steps(bench, "read", COUNT), metered(f"a read step {name}", COUNT, client.process.pid):
        client.run()
    assert client.received.asked == depth * COUNT


with rig() as bench, started(bench) as client:
    del client.handlers["hook/invoke"]
    with steps(bench, "read", 3):
        client.run()
    measure(bench, client, "with no hook", 0)
    for depth in (10, 100):
        measure(bench, client, f"under {depth} hooks that answer `next`", depth)
        measure(bench, client, f"under {depth} hooks that call `hook/next`", depth, wraps=True)
