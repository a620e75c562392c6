"""What `turngate run` says on stderr."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from turngate.cli.run.calls import Call, tail
from turngate.cli.run.display import Display, Line, crop
from turngate.cli.terminal import BOLD, DIM, RED, YELLOW, json_line, literal
from turngate_client import typed
from turngate_protocol import events
from turngate_protocol.content import ReasoningDelta, TextDelta, ToolCallBlock, text_of
from turngate_protocol.messages import DeniedCall, EventNotice, ToolOutput, TurnResult

_FRAME_S = 0.1
_TODO_MARKS = {"pending": ("[ ]", ""), "in_progress": ("[>]", BOLD), "completed": ("[x]", DIM)}


class Progress:
    """With `streams`, replies are written as they arrive, and `streamed` is the last of them."""

    def __init__(self, display: Display, *, streams: bool) -> None:
        self._display, self._streams = display, streams
        self._started = time.monotonic()
        self._noticed: set[str] = set()
        self._calls: dict[tuple[str, str], Call] = {}
        self._reply: list[str] = []
        self._held_back = ""
        self._doing = "Working"
        self.streamed = ""

    def line(self, text: str, style: str = DIM) -> None:
        self._display.line(literal(text), style)

    def notice(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            self._display.line(message, YELLOW)

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        """Keep what is running, and for how long, below the rest."""
        drawing = asyncio.create_task(self._draw())
        try:
            yield
        finally:
            drawing.cancel()
            self._end_reply()
            self._display.erase()

    def show_output(self, output: ToolOutput) -> None:
        if call := self._calls.get((output.session_id, output.call_id)):
            call.add_output(output.text)

    def show(self, notice: EventNotice, *, ours: bool) -> None:
        """What is not `ours` is a subagent's, whose calls are shown, but not its words."""
        if notice.event.type == events.AssistantChunk.event_type and not self._display.on_terminal:
            return
        match event := typed(notice.event):
            case events.Notice(message=message):
                self.notice(message)
            case events.ToolCalled(call_id=call_id, name=name, arguments=arguments, title=title):
                title = f"{'' if ours else '(subagent) '}{title or name}"
                call = self._calls[notice.session_id, call_id] = Call(title, arguments)
                if not self._display.redraws:
                    self._rows([call.heading()])
            case events.ApprovalAsked(call_id=call_id):
                if asked := self._calls.get((notice.session_id, call_id)):
                    asked.asked = True
            case events.ToolFinished(call_id=call_id):
                if ended := self._calls.pop((notice.session_id, call_id), None):
                    listed = ended.title == "todo_write"  # the list speaks for itself
                    if self._display.redraws and (event.is_error or not listed):
                        self._rows([ended.heading()])
                    if event.is_error or self._display.on_terminal:
                        self._rows(ended.outcome(event))
            case _ if ours:
                self._show_ours(event)

    def ended(self, result: TurnResult, session_id: str, why_aborted: str | None) -> None:
        for advice in dict.fromkeys(_advice(call) for call in result.denied if call.unattended):
            self.line(advice, YELLOW)
        reason, usage = result.reason, result.usage
        if reason.kind != "completed":
            message = (reason.kind == "aborted" and why_aborted) or reason.message
            detail = f": {message}" if message else "."
            self._display.line(f"The turn ended ({reason.kind}){detail}", RED)
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
        self.line(f"{tokens}; {time.monotonic() - self._started:.1f} s; session {session_id}")

    def _show_ours(self, event: events.EventData | events.Event) -> None:
        match event:
            case events.AssistantChunk(chunk=TextDelta(text=text)):
                self._add_to_reply(text)
            case events.AssistantChunk(chunk=chunk):
                self._doing = "Thinking" if isinstance(chunk, ReasoningDelta) else "Working"
                if self._streams and chunk.type == "tool-call-delta" and not self._held_back:
                    self._display.end_line()  # a long call would otherwise look like a stall
            case events.AssistantMessage(content=content):
                said = text_of(content).strip()
                shown = self._streams and self._reply
                self._end_reply()
                # A reply with no call may be the answer, which belongs to stdout.
                if said and not shown and any(isinstance(b, ToolCallBlock) for b in content):
                    self._display.line(said)
            case events.RequestRetry(message=message, delay_ms=delay_ms):
                dropped = " The reply above is discarded." if self._streams and self._reply else ""
                self._end_reply()
                self.streamed = ""
                self.line(f"{message}{dropped} Trying again in {delay_ms / 1000:.1f} s.", YELLOW)
            case events.Todos(todos=todos):
                for todo in todos:
                    mark, style = _TODO_MARKS[todo.status]
                    self._rows([(f"{mark} {todo.content}", style)])
            case events.Compacted():
                self.line("The earlier conversation was summarised to make room.")

    def _add_to_reply(self, text: str) -> None:
        self._reply.append(text)
        self._doing = "Working"
        if self._streams:
            # A carriage return is harmless only before a line feed, which may come next.
            text = self._held_back + text
            self._held_back = "\r" if text.endswith("\r") else ""
            self._display.write(text.removesuffix("\r"))

    def _end_reply(self) -> None:
        if self._streams and self._reply:
            self.streamed = "".join(self._reply)
            self._display.write(self._held_back)
            self._display.end_line()
        self._reply, self._held_back, self._doing = [], "", "Working"

    def _rows(self, lines: list[Line]) -> None:
        for text, style in lines:
            self._display.line(crop(text, self._display.width), style)

    async def _draw(self) -> None:
        while self._display.redraws:
            await asyncio.sleep(_FRAME_S)
            lines = [] if self._streams else tail("".join(self._reply[-500:]))
            for call in self._calls.values():
                lines += [call.heading(), *tail(call.output)]
            status = f"{self._doing}, {time.monotonic() - self._started:.0f} s. Ctrl-C cancels."
            self._display.draw([*lines, (status, DIM)])


def _advice(call: DeniedCall) -> str:
    arguments = call.arguments
    subject = next((arguments[key] for key in ("command", "file_path") if key in arguments), None)
    summary = f"{call.name} {subject if isinstance(subject, str) else json_line(arguments)}"
    denial = f"Denied, with no terminal to ask on: {crop(summary, 160)}."
    if call.rule is None:
        return f"{denial} --permissions full-access allows it, unless a hook or rule is what asks."
    preset = "workspace-write" if call.rule.startswith("edit(./") else "full-access"
    return f"{denial} --permissions {preset} allows it, as does the allow rule {call.rule}"
