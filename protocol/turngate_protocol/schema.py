"""The JSON Schema of the whole wire, made from the tables of methods, hooks and events."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from turngate_protocol.base import Json, Wire
from turngate_protocol.events import EVENTS
from turngate_protocol.hooks import HOOKS, Hook
from turngate_protocol.messages import PROTOCOL_VERSION, ClientCapability
from turngate_protocol.methods import METHODS, Method
from turngate_protocol.payloads import Delegate, Done

FROM_CLIENT: JsonSchemaMode = "validation"
FROM_DAEMON: JsonSchemaMode = "serialization"
# Clients send these inside objects that the tables leave open.
_UNLISTED = (ClientCapability, Delegate, Done)

_DESCRIPTION = (
    "Check a message against its entry in `methods`, `hooks` or `events`. A type that both sides"
    " send has a second definition, NAMEInput, where clients may leave out more than the daemon."
)


class _AsSent(GenerateJsonSchema):
    """Describes `Wire.to_wire`: None is absent, and the daemon writes out other defaults."""

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        described = super().default_schema(schema)
        if self.mode == FROM_DAEMON or described.get("default") is None or "const" in described:
            described.pop("default", None)
        return described

    def field_is_required(self, field: Any, total: bool) -> bool:
        schema = field["schema"]
        if schema["type"] != "default":
            return True
        if schema.get("default", ...) is None:
            return False
        is_tag = schema["schema"]["type"] == "literal" and len(schema["schema"]["expected"]) == 1
        return is_tag or self.mode == FROM_DAEMON

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def protocol_schema() -> Json:
    tables = {
        "methods": {name: _method(method) for name, method in METHODS.items()},
        "hooks": {name: _hook(hook) for name, hook in HOOKS.items()},
        "events": {name: (data, FROM_DAEMON) for name, data in EVENTS.items()},
    }
    used = [*_uses(tables), *((kind, FROM_CLIENT) for kind in _UNLISTED)]
    refs, schema = models_json_schema(used, schema_generator=_AsSent)

    def resolve(value: Any) -> Any:
        if isinstance(value, tuple):
            return resolve(refs[value])
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if isinstance(value, dict):
            return {
                _renamed(key): _renamed(item) if key == "$ref" else resolve(item)
                for key, item in value.items()
                if key != "discriminator"  # OpenAPI's keyword; each tag is a required constant
            }
        return value

    return {
        "$schema": _AsSent.schema_dialect,
        "title": f"Turngate protocol {PROTOCOL_VERSION}",
        "description": _DESCRIPTION,
        **resolve(tables | schema),
    }


def _renamed(name: str) -> str:
    return name.removesuffix("-Output").replace("-Input", "Input")


def _method(method: Method[Any, Any]) -> Json:
    asks, answers = FROM_CLIENT, FROM_DAEMON
    if method.sender == "daemon":
        asks, answers = answers, asks
    entry: Json = {"sender": method.sender, "params": (method.params, asks)}
    if method.result is not None:
        entry["result"] = {"type": "object"} if method.result is dict else (method.result, answers)
    return entry


def _hook(hook: Hook[Any, Any]) -> Json:
    entry: Json = {"mode": hook.mode, "payload": (hook.payload, FROM_DAEMON)}
    if hook.answers:
        entry["answer"] = {"oneOf": [(answer, FROM_CLIENT) for answer in hook.answers]}
    return entry


def _uses(value: Any) -> list[tuple[type[Wire], JsonSchemaMode]]:
    """Each pair of a type and its sender in the tables."""
    if isinstance(value, tuple):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [use for item in value for use in _uses(item)] if isinstance(value, list) else []
