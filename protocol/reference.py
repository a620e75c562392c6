"""Rewrites the parts of a page that lie between its markers, from the protocol's tables."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml

from turngate_protocol.base import Wire
from turngate_protocol.errors import MEANINGS, Code
from turngate_protocol.events import EVENTS, EventData
from turngate_protocol.hooks import HOOKS, Hook, Stream
from turngate_protocol.methods import METHODS, SUMMARIES

EXAMPLES = yaml.safe_load(Path(__file__).with_name("examples.yml").read_text())
SCHEMA = json.loads(Path(__file__).with_name("schema.json").read_text())
_MARKED = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def fields(kind: type[Wire], sender: str, without: Iterable[str] = ()) -> str:
    """The daemon writes out its defaults, and a client may leave them out."""
    return ", ".join(
        f"{field.alias}{'?' if optional else ''}"
        for name, field in kind.model_fields.items()
        if name not in without
        for optional in [not field.is_required() if sender == "client" else field.default is None]
    )


def about(kind: type) -> str:
    return " ".join(inspect.cleandoc(kind.__doc__ or "").split())


def methods(sender: str) -> str:
    rows, other = [], "daemon" if sender == "client" else "client"
    for name, method in METHODS.items():
        if method.sender == sender:
            if method.result is None:
                result = "notification"
            elif method.result is dict:
                result = "a hook's answer"
            else:
                result = f"`{{{fields(method.result, other)}}}`"
            rows.append(
                [f"`{name}`", f"`{fields(method.params, sender)}`", result, SUMMARIES[name]]
            )
    return table(["Method", "Params", "Result", "Meaning"], rows)


def events() -> str:
    rows = []
    for name, kind in EVENTS.items():
        own = fields(kind, "daemon", without=EventData.model_fields)
        rows.append([f"`{name}`", own and f"`{own}`", about(kind)])
    return table(["`type`", "`data`", "Meaning"], rows)


def answers(hook: Hook[Any, Any]) -> str:
    if isinstance(hook, Stream):
        return "`next`; or `hook/chunks`, each restarting the timeout, then `done`"
    shown = []
    for kind in hook.answers:
        own = fields(kind, "client", without=["kind"])
        shown.append(f"`{kind.model_fields['kind'].default}{own and f' {{{own}}}'}`")
    return ", ".join(shown) or "none"


def hooks() -> str:
    rows = []
    for name, hook in HOOKS.items():
        payload = [f"`{fields(hook.payload, 'daemon', without=hook.changeable)}`"]
        payload += [f"**`{field}`**" for field in hook.changeable]
        rows.append([f"`{name}`", hook.mode, ", ".join(payload), answers(hook)])
    return table(["Event", "Mode", "Payload", "Answers, by `kind`"], rows)


def errors() -> str:
    return table(["Code", "Meaning"], ([str(code.value), MEANINGS[code]] for code in Code))


def choices() -> str:
    found: dict[str, list[str]] = {}
    for name, definition in SCHEMA["$defs"].items():
        for field, described in definition.get("properties", {}).items():
            if values := ", ".join(f"`{value}`" for value in described.get("enum", [])):
                places = found.setdefault(values, [])
                if (place := f"`{name.removesuffix('Input')}.{field}`") not in places:
                    places.append(place)
    return table(["Field", "Values"], ([", ".join(each), key] for key, each in found.items()))


def block(lines: Iterable[str]) -> str:
    return "```text\n" + "\n".join(lines).strip() + "\n```\n"


def method_examples() -> str:
    lines = []
    for number, (name, method) in enumerate(METHODS.items(), 1):
        example = EXAMPLES["methods"][name]
        asks, replies = ("-->", "<--") if method.sender == "client" else ("<--", "-->")
        head = {"jsonrpc": "2.0"} | ({"id": number} if method.result else {})
        lines.append(f"{asks} {json.dumps(head | {'method': name, 'params': example['params']})}")
        if method.result:
            lines.append(f"{replies} {json.dumps(head | {'result': example['result']})}")
        lines.append("")
    return block(lines)


def event_examples() -> str:
    return block(f"{name:18} {json.dumps(EXAMPLES['events'][name])}" for name in EVENTS)


def hook_examples() -> str:
    return block(
        line
        for name in HOOKS
        for line in [
            name,
            *(f"  {part:8}{json.dumps(value)}" for part, value in EXAMPLES["hooks"][name].items()),
        ]
    )


PARTS: dict[str, Callable[[], str]] = {
    "client methods": lambda: methods("client"),
    "daemon methods": lambda: methods("daemon"),
    "events": events,
    "hooks": hooks,
    "errors": errors,
    "choices": choices,
    "method examples": method_examples,
    "event examples": event_examples,
    "hook examples": hook_examples,
}


def render(page: str) -> str:
    return _MARKED.sub(lambda found: f"{found[1]}\n{PARTS[found[2]]()}\n{found[3]}", page)


if __name__ == "__main__":
    page = Path(sys.argv[1])
    page.write_text(render(page.read_text()))
