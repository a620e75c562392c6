"""A client's hooks and tools."""

import asyncio
import uuid
from typing import Any

from pydantic import ValidationError

from turngate.kernel.failures import HandlerError
from turngate.kernel.settings import unknown
from turngate.server.connection import Connection
from turngate.server.handlers.sessions import find_listing
from turngate.server.hook_exchange import NextCall
from turngate.server.remote_hooks import RemoteHook
from turngate.server.routes import NOTIFICATIONS, handles, handles_json, invalid_params
from turngate.server.rpc import ClientError
from turngate.sessions.session import current_session
from turngate.tools.files import FILES
from turngate.tools.invocation import Invocation
from turngate.tools.tool import TOOLS, Plan, Tool, ToolError
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json, explain
from turngate_protocol.content import ToolSpec
from turngate_protocol.hooks import HOOKS
from turngate_protocol.payloads import Result, ToolCall


@handles(methods.HOOK_REGISTER)
async def register_hook(client: Connection, params: m.RegisterHook) -> m.Empty:
    if (hook := HOOKS.get(params.event)) is None:
        raise invalid_params(unknown("event", params.event, HOOKS))
    if params.tools is not None and not issubclass(hook.payload, ToolCall):
        raise invalid_params(f"tools: {hook.name} is not about a tool call")
    if params.id in client.hooks:
        raise invalid_params(f"id: this connection already has a hook '{params.id}'")
    # In force before anything is awaited, since the client's next message may start a turn.
    client.hooks[params.id] = RemoteHook(client, hook, params)
    try:
        if params.session_id:
            await find_listing(client, params.session_id)
    except BaseException:
        client.hooks.pop(params.id).remove()
        raise
    client.daemon.coverage_grew()
    return m.Empty()


@handles(methods.HOOK_UNREGISTER)
async def unregister_hook(client: Connection, params: m.HookRef) -> m.Empty:
    if params.id not in client.hooks:
        raise invalid_params(unknown("hook", params.id, client.hooks))
    client.hooks.pop(params.id).remove()
    return m.Empty()


@handles(methods.HOOK_NEXT)
async def hook_next(client: Connection, params: m.HookNext) -> Json:
    if (exchange := client.exchanges.get(params.key)) is None:
        raise invalid_params(f"key: no hook '{params.key:.100}' is waiting; it may have timed out")
    request = NextCall(params.payload, asyncio.Future())
    exchange.inbox.put_nowait(request)
    return (await request.answer).to_wire()


@handles_json(NOTIFICATIONS, methods.HOOK_CHUNKS.name)
def hook_chunks(client: Connection, params: Any) -> None:
    if exchange := client.exchanges.get(params["key"]):
        try:
            exchange.inbox.put_nowait(m.HookChunks.model_validate(params).chunks)
        except ValidationError as error:
            exchange.inbox.put_nowait(HandlerError(f"its chunks are invalid: {explain(error)}"))


@handles(methods.TOOL_REGISTER)
async def register_tool(client: Connection, params: m.RegisterTool) -> m.Empty:
    async def run(invocation: Invocation) -> Result:
        call = invocation.call
        if params.reads_argument:  # the client gets the very path that was judged
            judged = {params.reads_argument: str(invocation.plan.reads[0])}
            call = call.model_copy(update={"arguments": call.arguments | judged})
        request = m.ToolInvocation(
            key=uuid.uuid4().hex, session_id=invocation.session.id, call=call
        )
        try:
            async with asyncio.timeout(params.timeout_ms / 1000):
                reply = await client.ask(methods.TOOL_INVOKE, request)
        except TimeoutError:
            raise ToolError(f"'{params.name}' timed out after {params.timeout_ms} ms") from None
        except ClientError as error:
            raise ToolError(f"'{params.name}' failed: {error}") from error
        except ValidationError as error:
            raise ToolError(f"'{params.name}' gave an invalid answer: {explain(error)}") from error
        return Result(reply.content, is_error=reply.is_error)

    async def prepare(arguments: Json) -> Plan:
        session = current_session()
        if not params.reads_argument:
            return Plan(f"Run {params.name}", run)
        if not isinstance(given := arguments.get(params.reads_argument), str):
            raise ToolError(f"'{params.name}' needs a path as {params.reads_argument}.")
        if (files := session.find(FILES)) is None:
            raise ToolError(f"'{params.name}' reads files, and this agent has no access to any.")
        return Plan(f"Run {params.name} on {given}", run, reads=(files.resolve(session, given),))

    schema = {"type": "object", **params.input_schema}
    try:
        if schema["type"] != "object":
            raise ValueError('its "type" must be "object"')
        spec = ToolSpec(name=params.name, description=params.description, input_schema=schema)
        tool = Tool.from_schema(spec, prepare)
    except ValueError as error:
        raise invalid_params(f"inputSchema: {error}") from error
    if params.session_id:
        await find_listing(client, params.session_id)
    if client.is_open:
        key = params.name, params.session_id
        if key in client.tools:
            client.tools[key]()
        only = params.session_id
        ctx = client.ctx.child(lambda session: session.id == only) if only else client.ctx
        client.tools[key] = ctx.add(TOOLS, tool)
    return m.Empty()


@handles(methods.TOOL_UNREGISTER)
async def unregister_tool(client: Connection, params: m.ToolRef) -> m.Empty:
    keys = [k for k in client.tools if k[0] == params.name and params.session_id in (None, k[1])]
    if not keys:
        raise invalid_params(unknown("tool", params.name, [name for name, _ in client.tools]))
    for key in keys:
        client.tools.pop(key)()
    return m.Empty()
