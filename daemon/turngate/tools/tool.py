"""A tool says what a call would do before it does it."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from turngate.kernel.context import Slot
from turngate_protocol.base import Json, explain
from turngate_protocol.content import FileDiff, ToolSpec
from turngate_protocol.payloads import Result

if TYPE_CHECKING:
    from turngate.tools.invocation import Invocation

M = TypeVar("M", bound=BaseModel)


class ToolError(Exception):
    """Ends a call. The model sees `Error: ` and this message."""


@dataclass(frozen=True)
class FileChange:
    """`path` has its links resolved. `old_text` is None for a new file."""

    path: Path
    old_text: str | None
    new_text: str

    def diff(self) -> FileDiff:
        return FileDiff(
            path=str(self.path),
            old_text=self.old_text or "",
            new_text=self.new_text,
            status="added" if self.old_text is None else "modified",
        )


@dataclass(frozen=True)
class Plan:
    """What one call would do. Policy, diffs and undo work from this, never from a tool's name.

    `run` must take the change from its invocation's plan, since an approver may amend it.
    A plan that declares nothing could do anything, unless it says that it is `harmless`.
    """

    title: str
    run: Callable[["Invocation"], Awaitable[Result | str]]
    reads: tuple[Path, ...] = ()  # files or folders, with links resolved
    change: FileChange | None = None
    command: str | None = None
    sandboxed: bool = False
    harmless: bool = False
    identity: str | None = None  # for rules: the real name of a tool that had to be renamed

    @property
    def has_unknown_effects(self) -> bool:
        return not (self.reads or self.change or self.command is not None or self.harmless)

    @property
    def may_change_things(self) -> bool:
        return bool(self.change) or self.command is not None or self.has_unknown_effects


@dataclass(frozen=True)
class Tool:
    """`check` validates the arguments for `prepare`. Calls that `overlap` may run together."""

    spec: ToolSpec
    check: Callable[[Json], Any]
    prepare: Callable[[Any], Awaitable[Plan]]
    overlaps: bool = False

    @staticmethod
    def from_model(
        name: str,
        description: str,
        arguments: type[M],
        prepare: Callable[[M], Awaitable[Plan]],
        overlaps: bool = False,
    ) -> "Tool":
        def check(given: Json) -> M:
            try:
                return arguments.model_validate(given)
            except ValidationError as error:
                raise ToolError(f"invalid arguments for {name}: {explain(error)}") from error

        spec = ToolSpec(name=name, description=description, input_schema=_schema(arguments))
        return Tool(spec, check, prepare, overlaps)

    @staticmethod
    def from_schema(spec: ToolSpec, prepare: Callable[[Json], Awaitable[Plan]]) -> "Tool":
        """For a tool from outside. Raises `ValueError` for a bad schema."""
        find_problem = schema_checker(spec.input_schema)

        def check(given: Json) -> Json:
            if problem := find_problem(given):
                raise ToolError(f"invalid arguments for {spec.name}: {problem}")
            return given

        return Tool(spec, check, prepare)


TOOLS = Slot[Tool]("tools")


def schema_checker(schema: Json) -> Callable[[Any], str | None]:
    """A function that says what is wrong with a value. A `$ref` to elsewhere is never fetched."""
    import jsonschema_rs

    def refuse(uri: str) -> Any:
        raise ValueError(f"{uri} is outside the schema")

    try:
        validator = jsonschema_rs.validator_for(_plain(schema), retriever=refuse)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a valid JSON Schema: {str(error).splitlines()[0]}") from error

    def find_problem(value: Any) -> str | None:
        for error in validator.iter_errors(_plain(value)):
            where = ".".join(map(str, error.instance_path))
            return f"{where}: {error.message:.500}".removeprefix(": ")
        return None

    return find_problem


def _plain(value: Any) -> Any:
    """jsonschema-rs refuses our frozen lists."""
    return orjson.loads(orjson.dumps(value))


@functools.lru_cache(maxsize=256)
def _schema(arguments: type[BaseModel]) -> Json:
    """Without the titles and nulls that cost tokens and that some servers refuse."""
    schema = arguments.model_json_schema()
    del schema["title"]
    for field in schema["properties"].values():
        field.pop("title", None)
        if field.get("default", ...) is None and len(field.get("anyOf", ())) == 2:
            del field["default"]
            field.update(field.pop("anyOf")[0])
    return schema
