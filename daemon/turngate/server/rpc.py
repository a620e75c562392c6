"""pygls's JSON-RPC protocol, mended so that every message gets its answer and every wait ends."""

import asyncio
import functools
import itertools
import logging
import re
from collections.abc import Callable
from typing import Any, TypeVar

import cattrs
import orjson
from lsprotocol.types import ResponseError
from pygls.protocol import JsonRPCProtocol

from turngate.server.channel import Channel
from turngate_protocol.base import Json, Wire
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.framing import Frame
from turngate_protocol.methods import Method

P = TypeVar("P", bound=Wire)

# Each escape is taken in turn. Group 1 is half of a surrogate pair, without its other half.
_ESCAPE = re.compile(rb"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]|(u[dD][89a-fA-F]\w\w)|.)")

# pygls logs a traceback for each refusal. Ours are answers, and faults are logged in `routes`.
logging.getLogger("pygls").setLevel(logging.CRITICAL)


class ClientError(Exception):
    """The client answered with an error."""


class Disconnected(ClientError):
    def __init__(self) -> None:
        super().__init__("its client disconnected")


@functools.cache
def lsp_converter() -> cattrs.Converter:
    """Slow to make, and needed only by editors."""
    from lsprotocol.converters import get_converter

    return get_converter()


def _encode(value: object) -> Any:
    return value.to_wire() if isinstance(value, Wire) else lsp_converter().unstructure(value)


class Rpc(JsonRPCProtocol):
    """pygls runs and cancels the handlers. Params reach them as plain JSON."""

    def __init__(
        self,
        channel: Channel,
        find_handler: Callable[[str], Any],
        on_notification: Callable[[str, Any], None],
    ) -> None:
        super().__init__(self, None)  # type: ignore[arg-type]
        self._channel = channel
        self._find_handler = find_handler
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        # Apart from pygls's table of the client's ids, which may be the same numbers.
        self._awaited: dict[object, asyncio.Future[Any]] = {}
        self._disconnected = False
        channel.on_frame = self._receive

    def _receive(self, frame: Frame) -> None:
        message: Json = {}
        try:
            message = _parse(frame)
            if "method" not in message:
                self._settle(message)
            elif not isinstance(message["method"], str) or message.get("jsonrpc") != "2.0":
                raise _invalid('a request needs "jsonrpc": "2.0" and a "method" string')
            elif "id" not in message:
                self._take_notification(message["method"], message.get("params"))
            elif message["id"] is None or message["id"] in self._request_futures:
                raise _invalid("the id is null, or that of a request that is still running")
            else:
                self._handle_request(message["id"], message["method"], message.get("params"))
        except TurngateError as error:
            refusal = ResponseError(code=error.code, message=str(error))
            self._send_response(message.get("id"), error=refusal)

    def _take_notification(self, method: str, params: Any) -> None:
        if method != "$/cancelRequest":
            self._on_notification(method, params)
        elif isinstance(params, dict) and isinstance(params.get("id"), int | str):
            self._handle_cancel_notification(params["id"])

    def _settle(self, message: Json) -> None:
        future = self._awaited.pop(message.get("id"), None)
        if future is None or future.done():
            if not message.keys() & {"result", "error"}:
                raise _invalid('it has no "method", "result" or "error"')
        elif (error := message.get("error")) is not None:
            cause = error.get("message", error) if isinstance(error, dict) else error
            future.set_exception(ClientError(f"its client answered with an error: {cause!s:.2000}"))
        else:
            future.set_result(message.get("result"))

    def _get_handler(self, feature_name: str) -> Any:
        return self._find_handler(feature_name)

    def _report_server_error(self, *_: object) -> None:
        """pygls tells its server of each error that it has already sent."""

    def _send_response(
        self, msg_id: Any, result: Any = None, error: ResponseError | None = None
    ) -> None:
        if error is None:
            self._send_data({"jsonrpc": "2.0", "id": msg_id, "result": result})
        else:
            text = error.message.encode(errors="replace").decode()
            refusal = {"code": error.code, "message": text}
            self._send_data({"jsonrpc": "2.0", "id": msg_id, "error": refusal})

    def _send_data(self, data: Any) -> None:
        self._channel.send(orjson.dumps(data, default=_encode))

    def notify(self, method: str, params: Any = None) -> None:
        self._send_data({"jsonrpc": "2.0", "method": method, "params": params})

    def tell(self, method: Method[P, None], params: P) -> None:
        self.notify(method.name, params)

    def request(self, method: str, params: object) -> asyncio.Future[Any]:
        """The client's answer as plain JSON, or `ClientError`. To cancel it tells the client."""
        future: asyncio.Future[Any] = asyncio.Future()
        if self._disconnected:
            future.set_exception(Disconnected())
            return future
        request_id = next(self._ids)

        def withdraw(_: object) -> None:
            if self._awaited.pop(request_id, None):
                self.notify("$/cancelRequest", {"id": request_id})

        self._send_data({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        self._awaited[request_id] = future
        future.add_done_callback(withdraw)
        return future

    def disconnect(self) -> None:
        self._disconnected = True
        awaited, self._awaited = self._awaited, {}
        for future in awaited.values():
            if not future.done():
                future.set_exception(Disconnected())

    async def finish_requests(self, patience: float) -> None:
        if running := [task for task in self._request_futures.values() if not task.done()]:
            await asyncio.wait(running, timeout=patience)  # type: ignore[type-var]
        await asyncio.sleep(0)  # a task that has just ended sends its answer in a callback


def _invalid(why: str) -> TurngateError:
    return TurngateError(Code.INVALID_REQUEST, f"Invalid request: {why}.")


def _loads(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if "surrogate" not in error.msg:
            raise
    # JavaScript writes this for text cut inside an emoji. A refusal could not name the request.
    return orjson.loads(_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], body))


def _parse(frame: Frame) -> Json:
    if isinstance(frame, TurngateError):
        raise frame
    try:
        message = _loads(frame)
    except orjson.JSONDecodeError as error:
        raise TurngateError(Code.PARSE_ERROR, f"Not valid JSON: {error}") from error
    if not isinstance(message, dict):
        raise _invalid("a message is one JSON object; batches are not supported")
    if type(message.get("id")) not in (int, str, type(None)):
        raise _invalid("an id is an integer or a string")
    return message
