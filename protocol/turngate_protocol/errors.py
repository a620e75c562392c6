"""The error codes of the wire, and the exception that carries one."""

from enum import IntEnum


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    NOT_INITIALIZED = -32002
    REQUEST_CANCELLED = -32800
    # Ours lie outside the ranges that JSON-RPC and LSP reserve.
    UNKNOWN_SESSION = 1001
    IN_USE = 1002
    BUSY = 1003
    CONFIGURATION = 1004
    NO_SUCH_TURN = 1005
    STORE = 1006
    MODEL = 1007


MEANINGS = {
    Code.PARSE_ERROR: "Not JSON",
    Code.INVALID_REQUEST: "Not a request, or too large",
    Code.METHOD_NOT_FOUND: "No such method",
    Code.INVALID_PARAMS: "Invalid params",
    Code.INTERNAL_ERROR: "Our fault",
    Code.NOT_INITIALIZED: "`initialize` must come first",
    Code.REQUEST_CANCELLED: "The request was cancelled",
    Code.UNKNOWN_SESSION: "Unknown session",
    Code.IN_USE: "Another process has the session; it can still be read or forked",
    Code.BUSY: "Busy: a turn is running, or 1,000 are queued",
    Code.CONFIGURATION: "Configuration; the message names the file and the cause",
    Code.NO_SUCH_TURN: "No such turn",
    Code.STORE: "The store cannot be read or written",
    Code.MODEL: "The model gave no usable summary",
}


class TurngateError(Exception):
    """A refusal whose message is meant for the user."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class ConfigurationError(TurngateError):
    def __init__(self, message: str) -> None:
        super().__init__(Code.CONFIGURATION, message)
