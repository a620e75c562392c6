"""What `turngate run` reads before its turn: the prompt, piped input and the output schema."""

import contextlib
import glob
import os
import select
import stat
import sys
import time

import orjson

from turngate_protocol.base import Json
from turngate_protocol.errors import Code, TurngateError

MAX_MIB = 4
PATIENCE_S = 3

_MAX_BYTES = MAX_MIB * 2**20


def read_prompt(argument: str, wants_stdin: bool, deadline: float | None) -> str:
    if argument == "-":
        prompt, piped = _read_stdin(True, deadline), ""
    else:
        prompt, piped = _decode(os.fsencode(argument)), ""
        if prompt.strip() and (wants_stdin or not os.isatty(0)):
            piped = _read_stdin(wants_stdin, deadline)
    if not prompt.strip():
        raise TurngateError(Code.INVALID_PARAMS, "The prompt is empty.")
    if not piped.strip():
        return prompt
    return prompt + "\n\n<stdin>\n" + piped.removesuffix("\n") + "\n</stdin>"


def read_schema(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_MIB} MiB")
        schema = orjson.loads(data.decode("utf-8-sig"))
        if not isinstance(schema, dict):
            raise ValueError("it is not a JSON object")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        message = f"--output-schema {path} cannot be used: {cause}"
        raise TurngateError(Code.INVALID_PARAMS, message) from error
    return schema


def _read_stdin(wanted: bool, deadline: float | None) -> str:
    """Unless it is `wanted`, a stdin that is silent and was only inherited is left out."""
    if sys.stdin is None:
        return ""
    data, said_so = bytearray(), False
    while len(data) <= _MAX_BYTES:
        left = PATIENCE_S if deadline is None else deadline - time.monotonic()
        if left <= 0:
            raise TurngateError(Code.REQUEST_CANCELLED, "--timeout passed before stdin ended.")
        if select.select([0], [], [], min(left, PATIENCE_S))[0]:
            try:
                piece = os.read(0, 2**16)
            except OSError as error:
                if not wanted and not data:  # nohup leaves a stdin that cannot be read
                    return ""
                message = f"stdin cannot be read: {error.strerror}"
                raise TurngateError(Code.INVALID_PARAMS, message) from error
            if not piece:
                return _decode(bytes(data))
            data += piece
        elif left >= PATIENCE_S and not wanted and not data and _is_inherited():
            _say(
                f"Nothing came on stdin in {PATIENCE_S} s, so it is left out. "
                "Add --stdin to wait for it, or </dev/null not to wait at all."
            )
            return ""
        elif not said_so and not os.isatty(0):
            _say("Waiting for the end of stdin.")
            said_so = True
    raise TurngateError(Code.INVALID_PARAMS, f"The input on stdin is larger than {MAX_MIB} MiB.")


def _is_inherited() -> bool:
    """A shell keeps no end of a pipeline that it made, as in `pytest | turngate run ...`."""
    ours = os.fstat(0)
    for descriptor in glob.glob(f"/proc/{os.getppid()}/fd/*"):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(descriptor), ours):
                return True
    return not stat.S_ISFIFO(ours.st_mode)


def _decode(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
