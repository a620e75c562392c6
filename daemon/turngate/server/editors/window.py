"""Talking to the user of an editor that knows only LSP."""

import asyncio
import contextlib
import itertools
import json
import re
import uuid
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from turngate.kernel.context import Context
from turngate.server.rpc import ClientError, Rpc
from turngate_protocol.base import Json
from turngate_protocol.content import FileDiff
from turngate_protocol.display import visible
from turngate_protocol.messages import Approval, ApprovalRequest

ERROR, WARNING, INFO = 1, 2, 3
MAX_STATUS_LINE = 100
MAX_QUESTION = 2000
MAX_QUESTION_LINES = 30
PATIENCE_SECONDS = 5  # for what the editor answers by itself

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Progress:
    def __init__(self, rpc: Rpc) -> None:
        self._rpc = rpc
        self.token = f"turngate-{uuid.uuid4().hex}"
        self.is_shown = False
        self.cancel: Callable[[], object] = lambda: None

    def send(self, **value: object) -> None:
        if self.is_shown:
            self._rpc.notify("$/progress", {"token": self.token, "value": value})


class Window:
    def __init__(self, rpc: Rpc, ctx: Context, capabilities: Json) -> None:
        self._rpc, self._ctx, self._can = rpc, ctx, capabilities
        self._folder: Path | None = None
        self._serials = itertools.count(1)
        self.can_ask = capabilities.get("showMessage") is not None
        opening = capabilities.get("showDocument")
        declared = isinstance(opening, dict) and opening.get("support")
        self._can_open = declared or ctx.name == "helix"  # which can, but does not say so
        self.running: dict[str, Progress] = {}  # by token
        self.distrusted: set[str] = set()  # digests of configurations

    def say(self, message: str, kind: int = INFO) -> None:
        self._rpc.notify("window/showMessage", {"type": kind, "message": _prose(message)})

    async def show(self, text: str, kind: int = INFO) -> None:
        """What would not fit in a status line opens as a document, where the editor can."""
        is_long = len(text) > MAX_STATUS_LINE or "\n" in text
        opened = is_long and await self._open(self._save(_prose(text), "answer", "md"))
        if not opened or kind == ERROR:
            self.say(text, kind)

    def _save(self, text: str, name: str, suffix: str) -> Path:
        if self._folder is None:
            import tempfile

            folder = tempfile.TemporaryDirectory(prefix="turngate-")
            self._ctx.defer(folder.cleanup)
            self._folder = Path(folder.name)
        path = self._folder / f"{name}-{next(self._serials)}.{suffix}"
        path.write_text(f"{text}\n", "utf-8")
        return path

    async def _open(self, path: Path) -> bool:
        if self._can_open:
            with contextlib.suppress(ClientError, TimeoutError):
                params = {"uri": path.as_uri(), "takeFocus": True}
                answer = await self._request("window/showDocument", params)
                return isinstance(answer, dict) and answer.get("success") is True
        return False

    async def _request(self, method: str, params: Json) -> object:
        return await asyncio.wait_for(self._rpc.request(method, params), PATIENCE_SECONDS)

    async def ask(self, question: list[str], details: list[str], actions: list[str]) -> object:
        """The chosen action, or None. Details that do not fit are put in a file, whole."""
        lines = ["\t".join(map(visible, line.split("\t"))) for line in (*question, *details)]
        message = "\n".join(lines)
        if len(shown := "\n".join(lines[:MAX_QUESTION_LINES])[:MAX_QUESTION]) < len(message):
            await self._open(path := self._save(message, "question", "txt"))
            message = f"Only the start is shown. Read all of it in {path}\n{shown}…"
        params = {"type": WARNING, "message": message, "actions": [{"title": a} for a in actions]}
        answer = await self._rpc.request("window/showMessageRequest", params)
        return answer.get("title") if isinstance(answer, dict) else None

    async def approve(self, request: ApprovalRequest) -> Approval | None:
        question, actions = [request.title, request.reason], ["Allow", "Deny"]
        if request.rule:
            question.append(f"Always allow: {request.rule}, in this workspace.")
            actions.insert(1, "Always allow")
        if request.diff:
            details = await asyncio.to_thread(_diff_lines, request.diff)
        else:
            details = _argument_lines(request.call.arguments)
        try:
            choice = await self.ask(question, details, actions)
        except ClientError:
            return None
        if choice == "Deny" or choice not in actions:
            return Approval(decision="deny")
        return Approval(decision="allow", remember=None if choice == "Allow" else "workspace")

    @contextlib.asynccontextmanager
    async def progress(self) -> AsyncIterator[Progress]:
        progress = Progress(self._rpc)
        if self._can.get("workDoneProgress"):
            with contextlib.suppress(ClientError, TimeoutError):
                await self._request("window/workDoneProgress/create", {"token": progress.token})
                progress.is_shown = True
        self.running[progress.token] = progress
        progress.send(kind="begin", title="Turngate", cancellable=True)
        try:
            yield progress
        finally:
            del self.running[progress.token]
            progress.send(kind="end")


def _prose(text: str) -> str:
    return _CONTROL.sub(lambda found: visible(found[0]), text.replace("\r\n", "\n"))


def _argument_lines(arguments: Json) -> list[str]:
    lines = []
    for name, value in arguments.items():
        first, *rest = (value if isinstance(value, str) else json.dumps(value)).split("\n")
        lines += [f"{name}: {first}", *(f"    {line}" for line in rest)]
    return lines


def _diff_lines(diff: FileDiff) -> list[str]:
    import difflib

    texts = [diff.old_text, diff.new_text]
    if all(text.count("\n") == text.count("\r\n") for text in texts):
        texts = [text.replace("\r\n", "\n") for text in texts]
    old, new = (text.split("\n") if text else [] for text in texts)
    return list(difflib.unified_diff(old, new, n=2, lineterm=""))[2:]
