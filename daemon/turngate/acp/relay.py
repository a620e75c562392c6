"""Takes what the daemon says and asks to the thread that it concerns."""

import os

from acp import RequestError
from turngate.acp.editor import Editor
from turngate.acp.thread import Thread
from turngate.acp.unsaved import Unsaved, disk_text
from turngate_client.connection import Connection
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.events import ToolCalled
from turngate_protocol.hooks import EXECUTE, PRE_EXECUTE
from turngate_protocol.payloads import Delegate, ToolCall

MAX_LINKS = 50  # no more files are attached to a message


class Relay:
    def __init__(self, daemon: Connection, editor: Editor) -> None:
        self._daemon, self._editor = daemon, editor
        self.threads: dict[str, Thread] = {}
        self.unsaved = Unsaved(daemon, editor)
        daemon.listen(methods.SESSION_EVENT, self._event)
        daemon.listen(methods.TOOL_OUTPUT, self._output)
        daemon.serve(methods.APPROVAL_REQUEST, self._approve)
        daemon.serve(methods.HOOK_INVOKE, self._before_call)

    async def start(self, name: str) -> None:
        capabilities = {
            "general": {"positionEncodings": ["utf-32"]},
            "experimental": {"turngate": {"approvals": True, "questions": False}},
        }
        params = m.InitializeParams(capabilities=capabilities, client_info=m.ClientInfo(name=name))
        # A read is fetched only once it is allowed. A change is fetched to be planned, and again
        # before it is made, since the user may have typed while it waited for approval.
        if self._editor.can_read:
            hooks = {PRE_EXECUTE.name: ["edit", "write"], EXECUTE.name: ["read", "edit", "write"]}
        else:
            hooks = {EXECUTE.name: ["write"]}  # only for its diff
        await self._daemon.request(methods.INITIALIZE, params)
        for event, tools in hooks.items():
            hook = m.RegisterHook(id=f"acp {event}", event=event, tools=tools, prepend=True)
            await self._daemon.request(methods.HOOK_REGISTER, hook)

    async def sync(self, thread: Thread, paths: list[str]) -> None:
        for path in paths[:MAX_LINKS]:
            if "\0" not in path:
                await self.unsaved.sync(thread, os.path.realpath(path))

    def _find(self, session_id: str) -> Thread | None:
        owners = (thread for thread in self.threads.values() if session_id in thread.members)
        return self.threads.get(session_id) or next(owners, None)

    def _event(self, notice: m.EventNotice) -> None:
        if thread := self._find(notice.session_id):
            thread.follow(notice.session_id, notice.event)

    def _output(self, output: m.ToolOutput) -> None:
        thread = self._find(output.session_id)
        if thread and (call := thread.calls.get((output.session_id, output.call_id))):
            call.show_output(output.text)

    async def _approve(self, request: m.ApprovalRequest) -> m.Approval:
        if thread := self._find(request.session_id):
            await thread.settle()  # so that a subagent's call has been announced
            call = thread.call(request.session_id, ToolCalled(**vars(request.call)))
            try:
                if answer := await call.approve(request):
                    return answer
            except RequestError as error:
                return m.Approval(decision="deny", message=f"the editor could not ask: {error}")
            await thread.cancel()
        return m.Approval(decision="deny")

    async def _before_call(self, invocation: m.HookInvocation) -> Delegate:
        call = ToolCall.model_validate(invocation.payload)
        thread, name = self._find(invocation.session_id), call.arguments.get("file_path")
        if thread and isinstance(name, str) and "\0" not in name:
            name = os.path.expanduser(name) if name.startswith("~/") else name
            path = os.path.realpath(os.path.join(thread.workspace, name))
            text = await self.unsaved.sync(thread, path)
            if call.name == "write" and invocation.event == EXECUTE.name:
                await thread.settle()
                if shown := thread.calls.get((invocation.session_id, call.call_id)):
                    shown.old_text = await disk_text(path) if text is None else text
        return Delegate()
