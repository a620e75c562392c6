"""A Python function as a tool, with the schema of its signature."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, TypedDict

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from turngate_client.connection import logger
from turngate_client.hooks import settled
from turngate_protocol.base import Json, explain
from turngate_protocol.content import text
from turngate_protocol.messages import ToolReply


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    session_id: str
    timeout_ms: int


class FunctionTool:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        fields: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"a tool takes named parameters only, not `{parameter}`")
            kind = Any if parameter.annotation is parameter.empty else parameter.annotation
            default = ... if parameter.default is parameter.empty else parameter.default
            # Behind an alias, since pydantic reserves names such as `json` and `schema`.
            self._names[f"field_{name}"] = name
            fields[f"field_{name}"] = kind, Field(default, alias=name)
        self._arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    def schema(self) -> Json:
        schema: Json = self._arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)  # it costs tokens and says nothing
        return schema

    async def call(self, arguments: Json) -> ToolReply:
        try:
            # Through JSON, so that the function gets values of its own, not frozen ones.
            checked = self._arguments.model_validate_json(to_json(arguments))
        except ValidationError as error:
            return _failure(f"invalid arguments: {explain(error)}")
        try:
            outcome = await self._run({self._names[field]: value for field, value in checked})
        except Exception as error:
            logger.debug("A tool failed", exc_info=error)
            return _failure(f"{type(error).__name__}: {error}")
        if isinstance(outcome, ToolReply):
            return outcome
        content = outcome if isinstance(outcome, str) else to_json(outcome).decode()
        return ToolReply(content=text(content))

    async def _run(self, arguments: Json) -> Any:
        if inspect.iscoroutinefunction(self._function):
            return await self._function(**arguments)
        return await settled(await asyncio.to_thread(self._function, **arguments))


def _failure(message: str) -> ToolReply:
    return ToolReply(content=text(f"Error: {message}"), is_error=True)
