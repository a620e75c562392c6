"""JSON-RPC over a pair of streams. It keeps reading while handlers run."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import orjson

from turngate_protocol.base import Json, Wire
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.framing import MAX_MESSAGE_BYTES, HeaderFraming
from turngate_protocol.methods import Method

P = TypeVar("P", bound=Wire)
R = TypeVar("R")

Farewell = Callable[[], Awaitable[str]]  # says why the daemon went away

logger = logging.getLogger("turngate_client")


class DaemonGone(TurngateError):
    """The daemon could not start, has ended, or is no longer connected."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.INTERNAL_ERROR, message)


@dataclass(frozen=True)
class Pending(Generic[R]):
    """A request that has been sent. Several tasks may wait for its result."""

    id: int
    method: Method[Any, R]
    reply: asyncio.Future[Any]  # the result's JSON, or the error to raise

    async def result(self) -> R:
        reply = await asyncio.shield(self.reply)
        if isinstance(reply, TurngateError):
            raise reply
        kind: Any = self.method.result
        result: R = kind.model_validate(reply) if issubclass(kind, Wire) else reply
        return result


class Connection:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        farewell: Farewell | None = None,
    ) -> None:
        self._reader, self._writer, self._farewell = reader, writer, farewell
        # The daemon limits what it reads, but a long history may make it send more.
        self._framing = HeaderFraming(limit=2**31)
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._servers: dict[str, tuple[Method[Any, Any], Callable[[Any], Awaitable[Wire]]]] = {}
        self._listeners: dict[str, tuple[type[Wire], list[Callable[[Any], object]]]] = {}
        self._answering: dict[object, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.ended: asyncio.Future[str] = asyncio.Future()  # with the reason
        self._reading = asyncio.create_task(self._read())

    def send(self, method: Method[P, R], params: P) -> Pending[R]:
        """Send a request now, to be awaited later."""
        pending = Pending(next(self._ids), method, asyncio.Future())
        if self.ended.done():
            raise DaemonGone(self.ended.result())
        self._write(id=pending.id, method=method.name, params=params.to_wire())
        self._replies[pending.id] = pending.reply
        return pending

    async def request(self, method: Method[P, R], params: P) -> R:
        pending = self.send(method, params)
        try:
            return await pending.result()
        finally:
            self.cancel(pending)

    def cancel(self, pending: Pending[Any]) -> None:
        if not pending.reply.done():
            self.notify("$/cancelRequest", {"id": pending.id})

    def notify(self, method: str, params: Json) -> None:
        self._write(method=method, params=params)

    async def drain(self) -> None:
        """Let the daemon catch up, and this connection read."""
        await self._writer.drain()
        await asyncio.sleep(0)

    def serve(self, method: Method[P, Any], handler: Callable[[P], Awaitable[Wire]]) -> None:
        self._servers[method.name] = method, handler

    def listen(
        self, method: Method[P, None], listener: Callable[[P], object]
    ) -> Callable[[], None]:
        """Call `listener` with each such notification, in order. The result stops that."""
        _, listeners = self._listeners.setdefault(method.name, (method.params, []))
        listeners.append(listener)
        return lambda: listeners.remove(listener)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run a task that ends with the connection, and whose failure is logged."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    async def aclose(self) -> None:
        self._end("The client has been closed.")
        self._reading.cancel()
        await asyncio.wait([self._reading, *self._tasks])

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A handler failed", exc_info=error)

    def _write(self, **message: object) -> None:
        body = orjson.dumps({"jsonrpc": "2.0", **message})
        if len(body) > MAX_MESSAGE_BYTES:  # the daemon's refusal could not name the request
            problem = f"The message is over the limit of {MAX_MESSAGE_BYTES} bytes."
            raise TurngateError(Code.INVALID_REQUEST, problem)
        if not (self.ended.done() or self._writer.is_closing()):
            self._writer.write(self._framing.encode(body))

    async def _read(self) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                while data := await self._reader.read(2**18):
                    for frame in self._framing.feed(data):
                        if isinstance(frame, TurngateError):
                            raise frame
                        self._receive(orjson.loads(frame))
            self._end(await self._farewell() if self._farewell else "The daemon has disconnected.")
        except Exception as error:
            self._end(f"The connection to the daemon broke: {error}")

    def _end(self, reason: str) -> None:
        if self.ended.done():
            return
        self.ended.set_result(reason)
        while self._replies:
            self._replies.popitem()[1].set_result(DaemonGone(reason))
        for task in self._tasks:
            task.cancel()

    def _receive(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            self._settle(message)
        elif "id" in message:
            id = message["id"]
            task = self._answering[id] = self.spawn(self._answer(id, method, params))
            task.add_done_callback(lambda _: self._answered(id))
        elif method == "$/cancelRequest":  # it comes with every `request/withdraw`
            if withdrawn := self._answering.get(params["id"]):
                withdrawn.cancel()
        elif method in self._listeners:
            self._announce(method, params)

    def _announce(self, name: str, params: Json) -> None:
        kind, listeners = self._listeners[name]
        notice = None  # frozen, so one serves them all: each running turn is a listener
        for listener in listeners[:]:
            try:
                listener(notice := notice or kind.model_validate(params))
            except Exception:
                logger.exception("A listener of %s failed", name)

    def _settle(self, message: Json) -> None:
        error = message.get("error")
        outcome = TurngateError(error["code"], error["message"]) if error else message["result"]
        if reply := self._replies.pop(message["id"], None):
            reply.set_result(outcome)
        elif error:
            raise outcome  # some request will never be answered, and it does not say which

    async def _answer(self, id: object, name: str, params: Json) -> None:
        if name not in self._servers:
            self._refuse(id, Code.METHOD_NOT_FOUND, f"This client does not answer {name}.")
            return
        method, handler = self._servers[name]
        try:
            answer = await handler(method.params.model_validate(params))
            self._write(id=id, result=answer.to_wire())
        except Exception as error:
            logger.exception("A handler of %s failed", name)
            self._refuse(id, Code.INTERNAL_ERROR, f"{type(error).__name__}: {error}")

    def _answered(self, id: object) -> None:
        if self._answering.pop(id).cancelled():
            self._refuse(id, Code.REQUEST_CANCELLED, "The handler was cancelled.")

    def _refuse(self, id: object, code: Code, message: str) -> None:
        text = message.encode(errors="replace").decode()
        self._write(id=id, error={"code": code, "message": text})
