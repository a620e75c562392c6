import json
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from harness import call, say

ROOT = Path(__file__).parents[2]
SCHEMA_TEXT = (ROOT / "protocol/schema.json").read_text()
SCHEMA = json.loads(SCHEMA_TEXT)


def validator(entry):
    return jsonschema_rs.validator_for({"$defs": SCHEMA["$defs"], **entry})


def test_the_generated_files_are_current(turngate):
    assert turngate("schema").stdout == SCHEMA_TEXT, "Run `make generate`."
    argv = [sys.executable, ROOT / "protocol/typescript.py"]
    types = subprocess.check_output(argv, input=SCHEMA_TEXT, text=True)
    committed = (ROOT / "clients/vscode/src/protocol.generated.ts").read_text()
    assert types == committed, "Run `make generate`."


@pytest.mark.parametrize(
    ("name", "value", "valid"),
    [
        ("Deny", {"kind": "deny", "reason": "No."}, True),
        ("Deny", {"reason": "No."}, False),
        ("Ask", {"kind": "ask"}, True),
        ("Ask", {"kind": "ask", "reason": None}, False),
        ("ResultInput", {"kind": "result", "content": "text"}, True),
        ("Result", {"kind": "result", "content": []}, False),
        ("Result", {"kind": "result", "content": [], "isError": False}, True),
        ("StartTurn", {"sessionId": "s", "input": [{"type": "video"}]}, False),
        ("NewSession", {"cwd": "relative"}, False),
    ],
)
def test_what_may_be_left_out(name, value, valid):
    assert validator({"$ref": f"#/$defs/{name}"}).is_valid(value) == valid


def test_a_real_turn_fits_the_schema(serve, model):
    model.script(call("bash", command="echo hi >a.txt; echo hi"), say("Done."))
    client = serve(preset="ask")
    client.approve()
    hooked = {"agent/pre-step", "llm/stream", "tools/pre-execute", "tools/post-execute"}
    for name in hooked:
        client.hook(name, {"kind": "next"})
    validator(SCHEMA["methods"]["turn/run"]["result"]).validate(client.run())
    assert client.params("approval/request")
    assert {params["event"] for params in client.params("hook/invoke")} == hooked
    for name, method in SCHEMA["methods"].items():
        for params in client.params(name):
            validator(method["params"]).validate(params)
    for params in client.params("hook/invoke"):
        validator(SCHEMA["hooks"][params["event"]]["payload"]).validate(params["payload"])
    for event in client.events():
        if event["type"] != "checkpoint":  # a plugin's own
            validator(SCHEMA["events"][event["type"]]).validate(event["data"])
