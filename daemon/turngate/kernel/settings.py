"""The base of a plugin's `Config`, and how layers of configuration combine."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from turngate_protocol.base import Json


class Additive:
    """Marks a list in a `Config` that adds up across layers: `Annotated[list[str], Additive]`."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """A complaint about a name, with the nearest valid one."""
    import difflib
    import unicodedata

    names = {each.casefold(): each for each in valid}
    typed = unicodedata.normalize("NFKC", str(name)).casefold()
    nearest = difflib.get_close_matches(typed, names, n=1, cutoff=0)
    hint = f" (did you mean '{names[nearest[0]]}'?)" if nearest else ""
    return f"unknown {kind} '{name}'{hint}"


def check_keys(model: type[BaseModel], given: Iterable[object]) -> None:
    if model.model_config.get("extra") != "allow":
        keys = [field.alias or name for name, field in model.model_fields.items()]
        for key in given:
            if key not in keys:
                raise ValueError(unknown("key", key, keys))


class Settings(BaseModel):
    """Keys are camelCase, and an unknown one is an error, however deep it lies."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: object) -> object:
        if isinstance(value, dict):
            check_keys(cls, value)
        return value


def has_plain_defaults(model: type[BaseModel]) -> bool:
    """Whether validating an empty config could only give the defaults as they are written."""
    return (
        model.__bases__ == (Settings,)
        and model.model_config == Settings.model_config
        and list(model.__pydantic_decorators__.model_validators) == ["_check_keys"]
        and not any(f.is_required() or f.validate_default for f in model.model_fields.values())
    )


def additive_keys(model: type[BaseModel]) -> set[str]:
    fields = model.model_fields.items()
    return {field.alias or name for name, field in fields if Additive in field.metadata}


def merge(below: Json, above: Json, additive: Iterable[str] = ()) -> Json:
    """Mappings merge key by key; a list is replaced, unless its key is additive."""
    merged = dict(below)
    for key, value in above.items():
        old: Any = below.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = merge(old, value)
        elif key in additive and isinstance(value, list | None):
            value = [*(old if isinstance(old, list) else []), *(value or [])]
        merged[key] = value
    return merged
