"""From a method's name to its handler, with LSP's life cycle and our errors in between."""

import functools
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError
from pygls.exceptions import JsonRpcException

from turngate_protocol.base import Wire, explain
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.methods import Method

if TYPE_CHECKING:
    from turngate.server.connection import Connection

P = TypeVar("P", bound=Wire)
R = TypeVar("R")
H = TypeVar("H", bound=Callable[..., Any])

REQUESTS: dict[str, Callable[["Connection", Any], Awaitable[Any]]] = {}
NOTIFICATIONS: dict[str, Callable[["Connection", Any], None]] = {}

logger = logging.getLogger(__name__)


def handles(
    method: Method[P, R],
) -> Callable[[Callable[["Connection", P], Awaitable[R | dict[str, Any]]]], None]:
    """Registers the handler of a request in the protocol's table."""

    def register(handler: Callable[["Connection", P], Awaitable[Any]]) -> None:
        def parse_and_handle(client: "Connection", params: Any) -> Awaitable[Any]:
            try:
                parsed = method.params.model_validate({} if params is None else params)
            except ValidationError as error:
                raise invalid_params(explain(error)) from error
            return handler(client, parsed)

        REQUESTS[method.name] = parse_and_handle

    return register


def handles_json(table: dict[str, Any], name: str) -> Callable[[H], H]:
    """Registers a handler that takes its params as they came."""
    return lambda handler: table.setdefault(name, handler)


def invalid_params(why: object) -> TurngateError:
    return TurngateError(Code.INVALID_PARAMS, f"Invalid params: {why}")


def request_handler(client: "Connection", method: str) -> Callable[[Any], Awaitable[Any]]:
    return functools.partial(_answer, client, method)


async def _answer(client: "Connection", method: str, params: Any) -> Any:
    try:
        if client.phase == "new" and method != "initialize":
            raise TurngateError(Code.NOT_INITIALIZED, "Send `initialize` first.")
        if client.phase == "shut down":
            raise TurngateError(Code.INVALID_REQUEST, "The connection has been shut down.")
        if method not in REQUESTS:
            raise TurngateError(Code.METHOD_NOT_FOUND, f"There is no method '{method:.100}'.")
        return await REQUESTS[method](client, params)
    except TurngateError as error:
        raise JsonRpcException(str(error), error.code) from error
    except Exception as error:
        logger.exception("%s failed", method)
        raise JsonRpcException(f"{type(error).__name__}: {error}", Code.INTERNAL_ERROR) from error


def take_notification(client: "Connection", method: str, params: Any) -> None:
    if method in NOTIFICATIONS and (client.phase == "running" or method == "exit"):
        try:
            NOTIFICATIONS[method](client, params)
        except Exception as error:  # a notification has no answer to carry it
            logger.warning("Ignored a bad %s: %r", method, error)
