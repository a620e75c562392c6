"""What `turngate run` says on stderr."""

from typing import TextIO

from turngate.cli.terminal import DIM, RED, YELLOW, Screen, json_line, literal
from turngate_client import typed
from turngate_protocol import events
from turngate_protocol.base import Json
from turngate_protocol.content import ToolCallBlock, text_of
from turngate_protocol.messages import DeniedCall, TurnResult

_WIDTH = 160


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._screen = Screen(stream)
        self._noticed: set[str] = set()

    def line(self, text: str, style: str = DIM) -> None:
        self._screen.write(literal(text), style)

    def notice(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            self._screen.write(message, YELLOW)

    def show(self, event: events.Event) -> None:
        if event.type == events.AssistantChunk.event_type:
            return
        match typed(event):
            case events.Notice(message=message):
                self.notice(message)
            case events.AssistantMessage(content=content):
                # A reply with no call may be the answer, which belongs to stdout.
                calls = any(isinstance(block, ToolCallBlock) for block in content)
                if calls and (remark := text_of(content).strip()):
                    self._screen.write(remark)
            case events.ToolCalled(name=name, arguments=arguments):
                self.line(f"> {_summary(name, arguments)}")
            case events.ToolFinished(is_error=True, content=content):
                self.line(f"  {_shorten(text_of(content).strip())}", RED)
            case events.RequestRetry(message=message, delay_ms=delay_ms):
                self.line(f"{message} Trying again in {delay_ms / 1000:g} s.", YELLOW)

    def ended(self, result: TurnResult, session_id: str) -> None:
        for advice in dict.fromkeys(_advice(call) for call in result.denied if call.unattended):
            self.line(advice, YELLOW)
        reason, usage = result.reason, result.usage
        if reason.kind != "completed":
            detail = f": {reason.message}" if reason.message else "."
            self._screen.write(f"The turn ended ({reason.kind}){detail}", RED)
        self.line(
            f"{usage.input_tokens} tokens in, {usage.output_tokens} out; session {session_id}"
        )


def _shorten(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..."


def _summary(name: str, arguments: Json) -> str:
    subject = next(
        (arguments[key] for key in ("command", "file_path", "pattern") if key in arguments), None
    )
    return _shorten(f"{name} {subject if isinstance(subject, str) else json_line(arguments)}")


def _advice(call: DeniedCall) -> str:
    denial = f"Denied, with no terminal to ask on: {_summary(call.name, call.arguments)}."
    if call.rule is None:
        return f"{denial} --permissions full-access allows it, unless a hook or rule is what asks."
    preset = "workspace-write" if call.rule.startswith("edit(./") else "full-access"
    return f"{denial} --permissions {preset} allows it, as does the allow rule {call.rule}"
