"""Runs one hook script, and reads its answer."""

import asyncio
import os
import re
from functools import cached_property
from typing import Literal

import orjson
from pydantic import ValidationError

from turngate.api import (
    POLICY,
    Context,
    HandlerError,
    Notice,
    Session,
    child_environment,
    current_turn,
    redact,
)
from turngate_plugins.bridges.hook_config import Command, Group
from turngate_plugins.bridges.hook_dialect import PERMISSION_MODES
from turngate_plugins.tools.capture import Capture
from turngate_plugins.tools.descendants import Leftovers
from turngate_plugins.tools.process import find_program, run_process
from turngate_protocol.base import Json, JsonObject, Wire, explain

MAX_STDOUT = 4 * 1024 * 1024  # bytes; `updatedInput` may hold a whole file
MAX_TEXT = 10_000  # characters of a reason, of context or of stderr

_DECISION = re.compile("""["'](permissionDecision|decision)["']""")


class Specific(Wire):
    permission_decision: Literal["allow", "deny", "ask"] | None = None
    permission_decision_reason: str | None = None
    updated_input: JsonObject | None = None
    additional_context: str | None = None


class Output(Specific):
    """What a script said. The specific fields count at the top level too."""

    decision: Literal["approve", "allow", "block", "deny"] | None = None
    reason: str | None = None
    stop_reason: str | None = None
    system_message: str | None = None
    halts: bool = False

    @property
    def blocks(self) -> bool:
        return self.decision in ("block", "deny") or self.permission_decision == "deny"

    @property
    def allows(self) -> bool:
        return (self.permission_decision or self.decision) in ("approve", "allow")


class Script:
    def __init__(self, ctx: Context, event: str, group: Group, command: Command) -> None:
        self.event, self.group, self.command = event, group, command
        self._ctx = ctx
        line = " ".join(command.command.split())
        self.name = f"{ctx.name}:{line if len(line) <= 80 else f'{line[:30]}...{line[-47:]}'}"

    @cached_property
    def _shell(self) -> tuple[str, dict[str, str]]:
        env = child_environment(self._ctx)
        return find_program(env, "bash") or "/bin/sh", env

    @property
    def source(self) -> str:
        """The event, and the file that set its hooks."""
        layers = current_turn().tree.composition.rows[self._ctx.name].configs
        files = [file for file, config in layers if self.event in (config.get("hooks") or ())]
        return f"{self.event} in {files[-1]}"

    def reason(self, output: Output) -> str:
        given = output.permission_decision_reason or output.reason
        return self.clean(given) or f"Hook '{self.name}' gave no reason."

    def clean(self, text: str | None) -> str:
        capture = Capture(MAX_TEXT)
        capture.add(redact(self._ctx, text or "").strip().encode())
        return capture.finish()

    async def run(self, **fields: object) -> Output:
        turn = current_turn()
        session, (shell, env) = turn.session, self._shell
        stdout, stderr = bytearray(), Capture(MAX_TEXT)

        def collect(data: bytes) -> None:
            stdout.extend(data)
            if len(stdout) > MAX_STDOUT:
                raise ValueError(f"it printed more than {MAX_STDOUT >> 20} MiB")

        def explained(cause: object) -> str:
            errors = stderr.finish().strip()
            return self.clean(f"{cause} ({self.source})" + (f": {errors}" if errors else ""))

        try:
            async with asyncio.timeout(self.command.timeout):
                code = await run_process(
                    [shell, "-c", "--", self.command.command],
                    cwd=session.workspace,
                    env={**env, "CLAUDE_PROJECT_DIR": str(session.workspace)},
                    on_output=collect,
                    on_errors=stderr.add,
                    input=orjson.dumps(self._common_input(session) | fields) + b"\n",
                    leftovers=session.state(Leftovers).owned_by(session.ctx),
                )
            output = self._read(code, stdout.decode("utf-8-sig", "replace"), stderr.finish())
        except TimeoutError:
            cause = f"it timed out after {self.command.timeout:g} s"
            raise HandlerError(explained(cause), "timeout") from None
        except ValidationError as error:
            raise HandlerError(explained(f"its answer is invalid: {explain(error)}")) from error
        except (OSError, ValueError) as error:
            raise HandlerError(explained(error)) from error
        if message := self.clean(output.system_message):
            turn.log(Notice(message=message))
        return output

    def _common_input(self, session: Session) -> Json:
        policy = session.find(POLICY)
        return {
            "session_id": session.top.id,
            "transcript_path": os.devnull,  # there is none, but scripts expect to open it
            "cwd": str(session.workspace),
            "permission_mode": PERMISSION_MODES[policy.preset(session) if policy else "ask"],
            "hook_event_name": self.event,
        }

    def _read(self, code: int, stdout: str, stderr: str) -> Output:
        silent_gate = self.event == "PreToolUse" and not stderr.strip()
        if code == 2 and self.event != "SessionStart" and not silent_gate:
            return Output(decision="block", reason=stderr)
        if code:
            raise ValueError(f"it exited with {code}" if code > 0 else f"signal {-code} ended it")
        # A decision amid other output must not pass for plain text, which decides nothing.
        decides = self.event == "PreToolUse" and _DECISION.search(stdout)
        if decides or stdout.lstrip().startswith("{"):
            return _parse(stdout)
        is_context = self.event in ("UserPromptSubmit", "SessionStart")
        return Output(additional_context=stdout if is_context else None)


def _parse(stdout: str) -> Output:
    try:
        said = orjson.loads(stdout)
    except orjson.JSONDecodeError:
        said = None
    if not isinstance(said, dict):
        raise ValueError(f"its output is not a JSON object: {stdout.strip()!r:.200}")
    specific = Specific.model_validate(said.get("hookSpecificOutput") or {})
    if not isinstance(goes_on := said.get("continue", True), bool):
        raise ValueError("`continue` must be true or false")
    return Output.model_validate({**said, **specific.to_wire(), "halts": not goes_on})
