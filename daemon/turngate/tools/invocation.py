"""One call on its way through the pipeline."""

from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from turngate.kernel.settings import unknown
from turngate.llm.keys import overwritten_key, redact, redact_piece
from turngate.sessions.turn import Turn
from turngate.tools.tool import Plan, Tool, ToolError
from turngate_protocol.content import ToolCallBlock
from turngate_protocol.hooks import Emit
from turngate_protocol.messages import ToolOutput
from turngate_protocol.payloads import Result, ToolCall

MAX_LIVE_OUTPUT = 1024 * 1024  # characters a call

LIVE_OUTPUT = Emit("tool/output", ToolOutput)

CURRENT: ContextVar["Invocation"] = ContextVar("invocation")


def current_invocation() -> "Invocation":
    """The call for which a tool hook, or a tool's `prepare`, was called."""
    return CURRENT.get()


class Invocation:
    def __init__(self, turn: Turn, block: ToolCallBlock, tools: dict[str, Tool]) -> None:
        self.turn = turn
        self.session = turn.session
        self.block = block
        self.call = ToolCall(call_id=block.call_id, name=block.name, arguments=block.arguments)
        self.tool = tools.get(block.name)
        self.entered = self.started = False
        self.amended = False
        self.changed_file: Path | None = None
        self.result: Result | None = None
        self._tools = tools
        self._plan: Plan | None = None
        self._live_output_left = MAX_LIVE_OUTPUT
        self._held_output = ""  # it may be the start of a key

    @property
    def plan(self) -> Plan:
        """There from `tools/guard` on, when the arguments are final."""
        if self._plan is None:
            raise LookupError("the call has no plan yet; look at it from tools/guard")
        return self._plan

    def check(self, call: ToolCall) -> tuple[Tool, object]:
        if self.tool is None:
            raise ToolError(unknown("tool", call.name, self._tools))
        if (text := self.block.malformed) is not None:
            raise ToolError(f"the arguments are not a valid JSON object: {text:.200}")
        return self.tool, self.tool.check(call.arguments)

    def is_prepared(self, call: ToolCall) -> bool:
        return self._plan is not None and call == self.call

    async def prepare(self, call: ToolCall) -> None:
        """Make `call` the one that would run."""
        if not self.is_prepared(call):
            tool, arguments = self.check(call)
            plan = await tool.prepare(arguments)
            self._check_keys_survive(plan)
            self.call, self._plan = call, plan

    def _check_keys_survive(self, plan: Plan) -> None:
        if (change := plan.change) and change.old_text:
            name = overwritten_key(self.turn.tree.ctx, change.old_text, change.new_text)
            if name:
                raise ToolError(
                    f"[{name}] only stands for a key in this file, which writing it would destroy. "
                    "Use edit, and leave that text out."
                )

    def amend_text(self, new_text: str) -> None:
        if self.plan.change is None:
            raise ToolError("the approver sent `newText`, but this call changes no file")
        self._plan = replace(self.plan, change=replace(self.plan.change, new_text=new_text))

    def show_output(self, text: str) -> None:
        """Show clients output as it comes. It is not logged."""
        if self._live_output_left:
            safe, self._held_output = redact_piece(self.turn.tree.ctx, self._held_output + text)
            self._show(safe)

    def end_output(self) -> None:
        self._show(self._held_output)

    def _show(self, text: str) -> None:
        if shown := text[: self._live_output_left].encode(errors="replace").decode():
            self._live_output_left -= len(shown)
            output = ToolOutput(session_id=self.session.id, call_id=self.call.call_id, text=shown)
            self.session.emit(LIVE_OUTPUT, output)

    def redact(self, text: str) -> str:
        # Encoding also replaces the lone surrogates of undecodable file names.
        return redact(self.turn.tree.ctx, text).encode(errors="replace").decode()


# After every `tools/post-execute` handler, and before the log. A listener may replace `result`,
# which is None if the call was cut short.
CALL_FINISHING = Emit("call/finishing", Invocation)
