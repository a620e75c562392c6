"""Turns the protocol's JSON Schema, on stdin, into TypeScript types. `make generate` runs it."""

import json
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

HEADER = """\
// Made from protocol/schema.json by `make generate`. Do not edit.

export type JsonObject = Record<string, unknown>;

/** An event of the log. Plugins may add types of their own, so pass over unknown ones. */
export type SessionEvent = {
  [T in keyof Events]: { seq: number; time: number; type: T; data: Events[T] };
}[keyof Events];
"""
SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}
METHOD_MAPS = {
    "ClientRequests": ("client", True),
    "ClientNotifications": ("client", False),
    "DaemonRequests": ("daemon", True),
    "DaemonNotifications": ("daemon", False),
}


def type_of(schema: Schema | None) -> str:
    match schema:
        case None:
            return "void"
        case {"$ref": "#/$defs/Event"}:
            return "SessionEvent"
        case {"$ref": str(ref)}:
            return ref.removeprefix("#/$defs/")
        case {"const": value}:
            return json.dumps(value)
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"oneOf": choices} | {"anyOf": choices}:
            return " | ".join(map(type_of, choices))
        case {"type": "array", "items": items}:
            item = type_of(items)
            return f"({item})[]" if "|" in item else f"{item}[]"
        case {"patternProperties": patterns}:
            return f"Record<string, {' | '.join(map(type_of, patterns.values()))}>"
        case {"additionalProperties": dict(values)}:
            return f"Record<string, {type_of(values)}>"
        case {"type": "object"}:
            return "JsonObject"
        case {"type": name}:
            return SCALARS[name]
    return "unknown"


def interface(name: str, members: dict[str, str], description: str = "") -> str:
    lines = textwrap.wrap(" ".join(description.split()), 93)
    comment = "/** " + "\n * ".join(lines) + " */\n" if lines else ""
    if not members:
        return f"{comment}export type {name} = Record<string, never>;\n"
    body = "".join(f"  {key}: {value};\n" for key, value in members.items())
    return f"{comment}export interface {name} {{\n{body}}}\n"


def pair(entry: Schema, *keys: str) -> str:
    return "{ " + "; ".join(f"{key}: {type_of(entry.get(key))}" for key in keys) + " }"


def declarations(schema: Schema) -> Iterator[str]:
    yield HEADER
    for title, wanted in METHOD_MAPS.items():
        methods = {
            f'"{name}"': pair(entry, "params", "result")
            for name, entry in schema["methods"].items()
            if (entry["sender"], "result" in entry) == wanted
        }
        yield interface(title, methods)
    hooks = {f'"{name}"': pair(hook, "payload", "answer") for name, hook in schema["hooks"].items()}
    yield interface("Hooks", hooks)
    events = {f'"{name}"': type_of(data) for name, data in schema["events"].items()}
    yield interface("Events", events)
    for name, definition in schema["$defs"].items():
        fields = {
            key if key in definition.get("required", ()) else f"{key}?": type_of(field)
            for key, field in definition["properties"].items()
        }
        yield interface(name, fields, definition.get("description", ""))


if __name__ == "__main__":
    print("\n".join(declarations(json.load(sys.stdin))), end="")
