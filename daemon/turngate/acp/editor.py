"""The ACP client at the other end of stdin and stdout."""

import asyncio
import contextlib
from collections import deque

import orjson
from acp.connection import Connection, MethodHandler
from acp.schema import ClientCapabilities

from acp import RequestError
from turngate_protocol.base import Json
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.framing import Frame, LineFraming


class Lines:
    """A transport for the SDK. Unlike its own, it limits a line and sends without a queue."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._framing = LineFraming()
        self._frames = deque[Frame]()

    def post(self, message: Json) -> None:
        if not self._writer.is_closing():
            body = orjson.dumps({"jsonrpc": "2.0", **message}, default=str)
            self._writer.write(self._framing.encode(body))

    async def drain(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.drain()

    async def send(self, message: Json) -> None:
        self.post(message)

    async def receive(self) -> Json | None:
        while True:
            while not self._frames:
                if not (data := await self._reader.read(2**18)):
                    return None
                self._frames.extend(self._framing.feed(data))
            try:
                return _decode(self._frames.popleft())
            except TurngateError as error:
                self.post({"id": None, "error": {"code": error.code, "message": str(error)}})

    async def close(self) -> None:
        self._writer.close()


def _decode(frame: Frame) -> Json:
    if isinstance(frame, TurngateError):
        raise frame
    try:
        message = orjson.loads(frame)
    except orjson.JSONDecodeError as error:
        raise TurngateError(Code.PARSE_ERROR, f"The line is not JSON: {error}") from error
    if not isinstance(message, dict):
        raise TurngateError(Code.INVALID_REQUEST, "A message is a JSON object.")
    return message


class Editor:
    def __init__(self, lines: Lines, handler: MethodHandler) -> None:
        self.lines = lines
        self.connection = Connection(handler, lines, listening=False)
        self.can_read = self.can_write = self.shows_notices = False

    def learn(self, capabilities: ClientCapabilities) -> None:
        files, session = capabilities.fs, capabilities.session
        self.can_read = bool(files and files.read_text_file)
        self.can_write = bool(files and files.write_text_file)
        self.shows_notices = session is not None and session.notices is not None

    def update(self, session_id: str, kind: str, /, **fields: object) -> None:
        """Sent at once, so that updates keep their order among requests and replies."""
        params = {"sessionId": session_id, "update": {"sessionUpdate": kind, **fields}}
        self.lines.post({"method": "session/update", "params": params})

    async def ask(self, method: str, /, **params: object) -> Json:
        """Raises `RequestError`. A cancelled request is withdrawn."""
        try:
            answer = await self.connection.send_request(method, params)
        except ConnectionError as error:
            raise RequestError(Code.INTERNAL_ERROR, "The editor has gone.") from error
        return answer if isinstance(answer, dict) else {}
