import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from harness import Client

MODULES = Path(__file__).parent.parent / "node_modules"
TURNGATE = str(Path(sys.executable).with_name("turngate"))


def missing(what):
    if os.environ.get("TURNGATE_REQUIRE_EDITORS") == "1":
        pytest.fail(f"{what}, and TURNGATE_REQUIRE_EDITORS is set")
    pytest.skip(what)


@pytest.fixture(scope="session")
def check_acp():
    """The schema's root accepts nonsense, so each message is checked by its method's entry."""
    path = MODULES / "@agentclientprotocol/sdk/schema/v1/schema.json"
    if not path.exists():
        missing("ACP's schema is not installed: run `npm install` in tests/")
    definitions = json.loads(path.read_text())["$defs"]

    def validator(name):
        return jsonschema_rs.validator_for({"$defs": definitions, "$ref": f"#/$defs/{name}"})

    error = validator("Error")
    entries = {
        (entry["x-method"], name.endswith("Response")): validator(name)
        for name, entry in definitions.items()
        if "x-method" in entry
    }

    def check(messages, methods_by_id):
        for message in messages:
            assert message["jsonrpc"] == "2.0"
            if "method" in message:
                entries[message["method"], False].validate(message["params"])
            elif "error" in message:
                error.validate(message["error"])
            else:
                entries[methods_by_id[message["id"]], True].validate(message["result"])

    return check


@pytest.fixture
def acpx():
    """The command. It needs Node 22, which code-server brings."""
    server = shutil.which("code-server")
    if not server or not (node := Path(server).with_name("node")).exists():
        missing("acpx needs Node 22, and there is no node beside a code-server on PATH")
    if not (script := MODULES / ".bin/acpx").exists():
        missing("acpx is not installed: run `npm install` in tests/")
    return [str(node), str(script)]


class Editor(Client):
    def __init__(self, *arguments):
        self.sent = {}
        super().__init__(*arguments)

    lines = property(lambda _: True, lambda *_: None)

    def send(self, **message):
        if "id" in message and "method" in message:
            self.sent[message["id"]] = message["method"]
        super().send(**message)

    def open(self, method="session/new", **params):
        reply = self.call(method, **{"cwd": str(self.cwd), "mcpServers": [], **params})
        self.session = params.get("sessionId") or reply["sessionId"]
        return reply

    def start_prompt(self, *blocks):
        if not self.session:
            self.open()
        prompt = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return self.start("session/prompt", sessionId=self.session, prompt=prompt)

    def prompt(self, *blocks):
        return self.start_prompt(*blocks or ["Go."]).result(30)["stopReason"]

    def updates(self, kind):
        updates = [each["update"] for each in self.params("session/update")]
        return [update for update in updates if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    def choose(self, option):
        outcome = {"outcome": "selected", "optionId": option}
        self.handlers["session/request_permission"] = lambda _: {"outcome": outcome}


@pytest.fixture
def acp_command(tmp_path, model_flags):
    patch = tmp_path / "untitled.yml"
    patch.write_text("- {id: session-title, disabled: true}\n- {id: limits, config: {maxSteps: 9}}")
    return [TURNGATE, "acp", "--patch", str(patch), *model_flags]


@pytest.fixture
def acp(acp_command, env, workspace, tmp_path, check_acp):
    """Starts and initializes `turngate acp`. All that it sends is checked against the schema."""
    editors, serials = [], itertools.count()

    def start(preset="full-access", **capabilities):
        argv = [*acp_command, "--permissions", preset]
        editors.append(editor := Editor(argv, env, workspace, tmp_path / f"acp{next(serials)}"))
        editor.call("initialize", protocolVersion=1, clientCapabilities=capabilities)
        return editor

    yield start
    for editor in editors:
        assert editor.close() == 0
        assert editor.stderr == ""
        check_acp(editor.received, editor.sent)
