"""docs/protocol.md says what the tables say, and what the daemon does."""

import json
import re
import runpy
from pathlib import Path

import jsonschema_rs

from harness import call, say
from harness.wire import wait_until
from turngate_protocol.events import EVENTS
from turngate_protocol.hooks import HOOKS
from turngate_protocol.methods import METHODS, SUMMARIES
from turngate_protocol.payloads import Delegate, Done

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/protocol.md").read_text()
REFERENCE = runpy.run_path(str(ROOT / "protocol/reference.py"))
EXAMPLES, SCHEMA = REFERENCE["EXAMPLES"], REFERENCE["SCHEMA"]


def test_the_page_is_current():
    assert set(re.findall("<!-- generated: (.*) -->", PAGE)) == set(REFERENCE["PARTS"])
    assert REFERENCE["render"](PAGE) == PAGE, "Run `make generate`."


def check(kind, entry, value):
    """The types refuse unknown fields; the schema, those that the daemon would not leave out."""
    if kind is not dict:
        kind.model_validate(value, extra="forbid")
    jsonschema_rs.validate({"$defs": SCHEMA["$defs"], **entry}, value)


def test_every_message_has_a_valid_example():
    assert set(SUMMARIES) == set(METHODS)
    for part, table in {"methods": METHODS, "events": EVENTS, "hooks": HOOKS}.items():
        assert set(EXAMPLES[part]) == set(table), "Add it to protocol/examples.yml."
    for name, method in METHODS.items():
        example = EXAMPLES["methods"][name]
        assert ("result" in example) == bool(method.result), name
        for part, value in example.items():
            check(getattr(method, part), SCHEMA["methods"][name][part], value)
    for name, kind in EVENTS.items():
        check(kind, SCHEMA["events"][name], EXAMPLES["events"][name])
    for name, hook in HOOKS.items():
        example = EXAMPLES["hooks"][name]
        check(hook.payload, SCHEMA["hooks"][name]["payload"], example["payload"])
        assert ("answer" in example) == bool(hook.answers), name
        if answer := example.get("answer"):
            kinds = [
                each for each in (*hook.answers, Delegate, Done) if "kind" in each.model_fields
            ]
            by_tag = {each.model_fields["kind"].default: each for each in kinds}
            by_tag[answer["kind"]].model_validate(answer, extra="forbid")


def fits(shown, real, names):
    """`names` gathers the real values of the page's ids, which are the same throughout."""
    if shown == "…":
        return True
    if isinstance(shown, dict) and isinstance(real, dict):
        return shown.keys() == real.keys() and all(fits(shown[k], real[k], names) for k in shown)
    if isinstance(shown, list) and isinstance(real, list):
        pairs = zip(shown, real, strict=False)
        return len(shown) == len(real) and all(fits(*pair, names) for pair in pairs)
    if shown in ("s1", "c1", "k1", "r1", "/app"):
        return names.setdefault(shown, real) == real
    return shown == real


def test_the_transcript_is_what_the_daemon_does(serve, model, workspace):
    model.script(call("bash", command="touch a && echo made"), say("Done."))
    client = serve("--framing", "lines", preset="ask", initialize=False)
    names, heard = {"/app": str(workspace)}, {}

    def lane(method):
        return [message for message in client.received[:] if message.get("method") == method]

    for line in re.search(r"```transcript\n(.*?)```", PAGE, re.DOTALL)[1].splitlines():
        arrow, text = line.split(" ", 1)
        if arrow == "-->":
            for name, value in names.items():
                text = text.replace(f'"{name}"', json.dumps(value))
            client.write(client.frame(text.encode()))
        else:
            shown = json.loads(text)
            method = shown.get("method")
            index = heard[method] = heard.get(method, -1) + 1
            real = wait_until(lambda: lane(method)[index:])[0]  # noqa: B023
            assert fits(shown, real, names), f"{line}\n{real}"
    assert client.process.wait(30) == 0
    client.close()
    assert len(client.received) == sum(index + 1 for index in heard.values())
    assert (workspace / "a").exists()
