import pytest

from harness import call


@pytest.fixture
def use(model):
    """Has the model make one call, in a turn of its own, and returns what it was told."""

    def make_call(client, name, /, **arguments):
        model.script(call(name, **arguments))
        assert client.run()["reason"]["kind"] == "completed"
        return model.tool_results()[-1]

    return make_call
