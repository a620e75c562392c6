import pytest

from harness import RpcError, call


def test_an_attached_subagent_goes_with_its_parent(serve, model):
    client = serve()
    model.script(call("subagent", description="Look", prompt="Look around."))
    client.run()
    (child,) = [event["sessionId"] for event in client.events("subagent/start")]
    client.call("session/attach", sessionId=child)
    client.call("session/delete", sessionId=client.session)
    with pytest.raises(RpcError, match="There is no session"):
        client.call("session/inject", sessionId=child, input="Into the void.")
