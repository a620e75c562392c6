"""One tool call, as an editor shows it."""

import asyncio
import uuid

from turngate.acp.content import tool_diff, tool_text
from turngate.acp.editor import Editor
from turngate_protocol.base import Json
from turngate_protocol.content import text_of
from turngate_protocol.display import visible
from turngate_protocol.events import ToolCalled, ToolFinished
from turngate_protocol.messages import Approval, ApprovalRequest

KINDS = {
    "read": "read",
    "edit": "edit",
    "write": "edit",
    "glob": "search",
    "grep": "search",
    "bash": "execute",
    "bash_output": "execute",
    "bash_kill": "execute",
    "todo_write": "think",
    "subagent": "think",
}
# An update replaces the whole content, so live output is sent as its tail, and not too often.
LIVE_CHARACTERS = 16_000
LIVE_SECONDS = 0.05


class Call:
    def __init__(self, editor: Editor, session_id: str, called: ToolCalled) -> None:
        self._editor, self._session_id, self._called = editor, session_id, called
        self._id = uuid.uuid4().hex  # a model's own ids may repeat
        self._diff: Json | None = None
        self._output = ""
        self._timer: asyncio.TimerHandle | None = None
        self.old_text: str | None = None  # of the file that a `write` replaces
        self._send("tool_call", status="in_progress", **self._description())

    def _send(self, update: str = "tool_call_update", /, **fields: object) -> None:
        self._editor.update(self._session_id, update, toolCallId=self._id, **fields)

    def _description(self) -> Json:
        called = self._called
        line = called.arguments.get("offset") if called.name == "read" else None
        where = {"line": line} if type(line) is int and 0 < line < 2**32 else {}
        return {
            "title": called.title or called.name,
            "kind": KINDS.get(called.name, "other"),
            "locations": [{"path": called.path, **where}] if called.path else [],
            "rawInput": called.arguments,
        }

    async def approve(self, request: ApprovalRequest) -> Approval | None:
        """None if the editor says that the turn was cancelled."""
        content = [tool_text(visible(request.reason))]
        if diff := request.diff:
            old = None if diff.status == "added" else diff.old_text
            self._diff = tool_diff(diff.path, old, diff.new_text)
            content.insert(0, self._diff)
        elif isinstance(command := request.call.arguments.get("command"), str):
            content.insert(0, tool_text(visible(command, keep="\n\t")))
        names = {"allow_once": "Allow"}
        if request.rule:
            names["allow_always"] = f"Always allow {visible(request.rule)} in this workspace"
        names["reject_once"] = "Reject"
        answer = await self._editor.ask(
            "session/request_permission",
            sessionId=self._session_id,
            toolCall={
                **self._description(),
                "toolCallId": self._id,
                "title": visible(request.title),
                "status": "pending",
                "content": content,
                "rawInput": request.call.arguments,  # a hook may have changed them
            },
            options=[{"optionId": id, "kind": id, "name": name} for id, name in names.items()],
        )
        match answer.get("outcome"):
            case {"outcome": "cancelled"}:
                return None
            case {"outcome": "selected", "optionId": "allow_once" | "allow_always" as id} if (
                id in names
            ):
                self._send(status="in_progress")
                remember = id == "allow_always"
                return Approval(decision="allow", remember="workspace" if remember else None)
        return Approval(decision="deny")

    def show_output(self, text: str) -> None:
        self._output = (self._output + text)[-LIVE_CHARACTERS:]
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(LIVE_SECONDS, self._flush)

    def _flush(self) -> None:
        self._timer = None
        self._send(content=[tool_text(self._output)])

    def finish(self, result: ToolFinished) -> None:
        if self._timer:
            self._timer.cancel()
        content = [tool_text(text)] if (text := text_of(result.content)) else []
        if result.changed_file and (diff := self._diff or self._diff_of(result)):
            content.insert(0, diff)
        self._send(status="failed" if result.is_error else "completed", content=content)

    def _diff_of(self, result: ToolFinished) -> Json | None:
        match self._called.name, result.changed_file, result.arguments or self._called.arguments:
            case "edit", str(path), {"old_string": str(old), "new_string": str(new)}:
                return tool_diff(path, old, new)
            case "write", str(path), {"content": str(new)}:
                return tool_diff(path, self.old_text, new)
        return None
