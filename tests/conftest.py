import functools
import itertools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness import Client, Model
from turngate_protocol.events import EVENTS
from turngate_protocol.methods import METHODS

TURNGATE = str(Path(sys.executable).with_name("turngate"))


@pytest.fixture
def model():
    server = Model()
    yield server
    server.close()
    assert server.refusals == []


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path.resolve() / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def home(tmp_path):
    folder = tmp_path.resolve() / "turngate-home"
    folder.mkdir()
    return folder


@pytest.fixture
def env(tmp_path, home):
    """Nothing of this machine's environment but the way to its programs."""
    user = tmp_path.resolve() / "user"
    user.mkdir()
    path = os.pathsep.join([str(Path(TURNGATE).parent), os.environ["PATH"]])
    return {"PATH": path, "HOME": str(user), "TURNGATE_HOME": str(home), "LANG": "C.UTF-8"}


@pytest.fixture
def model_flags(model):
    return ["--model", "compatible/test", "--base-url", model.url]


@pytest.fixture
def turngate(env, workspace):
    """Runs the command to its end."""

    def run(*arguments, **options):
        defaults = {"env": env, "cwd": workspace, "input": "", "text": True, "timeout": 60}
        return subprocess.run(
            [TURNGATE, *map(str, arguments)], capture_output=True, **{**defaults, **options}
        )

    return run


@pytest.fixture
def serve(tmp_path, env, workspace, model_flags):
    """Starts and initializes a daemon on the scripted model, with titles off.

    `patch` is a list of changes; `plugin` is source that follows `from turngate.api import *`.
    """
    clients, serials = [], itertools.count(1)

    def start(
        *flags,
        preset="full-access",
        patch=(),
        plugin=None,
        rules=None,
        command="serve",
        model=model_flags,
        extra_env=None,
        initialize=True,
        **capability,
    ):
        serial = next(serials)
        changes = [{"id": "session-title", "disabled": True}, *patch]
        if rules:
            changes.append({"id": "permissions", "config": rules})
        if plugin:
            source = "from turngate.api import *\n" + textwrap.dedent(plugin)
            (tmp_path / f"plugin{serial}.py").write_text(source)
            changes.append({"insert": [{"id": "plugin", "name": f"./plugin{serial}.py"}]})
        patch_path = tmp_path / f"patch{serial}.yml"
        patch_path.write_text(json.dumps(changes, ensure_ascii=False))
        argv = [TURNGATE, command, "--patch", str(patch_path), *model, *map(str, flags)]
        argv += ["--permissions", preset] if preset else []
        client = Client(argv, env | (extra_env or {}), workspace, tmp_path / f"stderr{serial}")
        clients.append(client)
        if initialize:
            client.initialize(**{"approvals": True, **capability})
        return client

    yield start
    for client in clients:
        client.close()
        check_against_tables(client)


@pytest.fixture
def shared(serve, turngate):
    """Like `serve`, but each call is one more client of this home's shared daemon."""
    yield functools.partial(serve, command="attach")
    stopped = turngate("daemon", "stop")
    assert stopped.returncode == 0, stopped.stderr


def check_against_tables(client):
    """Every test also shows that the daemon sends what the protocol's tables say."""
    for message in client.received:
        if method := METHODS.get(message.get("method")):
            method.params.model_validate(message["params"], extra="forbid")
    for event in client.events():
        if kind := EVENTS.get(event["type"]):
            kind.model_validate(event["data"], extra="forbid")
