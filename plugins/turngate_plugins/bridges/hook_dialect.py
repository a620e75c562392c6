"""Our tools and presets as Claude Code's hook scripts know them."""

from turngate.api import FILES, FinishedCall, Preset, Session, ToolCall, text_of
from turngate_protocol.base import Json

PERMISSION_MODES: dict[Preset, str] = {
    "read-only": "plan",
    "ask": "default",
    "workspace-write": "acceptEdits",
    "full-access": "bypassPermissions",
}
_TOOLS = {
    "bash": ("Bash",),
    "read": ("Read",),
    "edit": ("Edit",),
    "write": ("Write",),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "subagent": ("Task", "Agent"),
    "todo_write": ("TodoWrite",),
    "web_fetch": ("WebFetch",),
}
_RENAMED = {"bash": ("timeout_ms", "timeout"), "grep": ("include", "glob")}
_PATHS = {
    **dict.fromkeys(("read", "edit", "write"), "file_path"),
    **dict.fromkeys(("glob", "grep"), "path"),
}


def tool_names(call: ToolCall) -> tuple[str, ...]:
    """All that a matcher may call this tool. Scripts are given the first."""
    return (*_TOOLS.get(call.name, ()), call.name)


def describe(call: ToolCall, session: Session) -> Json:
    given = dict(call.arguments)
    if call.name in _RENAMED:
        ours, theirs = _RENAMED[call.name]
        given.pop(theirs, None)  # the tool ignores it, so no script may be misled by it
        if ours in given:
            given[theirs] = given.pop(ours)
    if (key := _PATHS.get(call.name)) and isinstance(given.get(key), str):
        # As the tool resolves it, so that no `~`, `..` or link hides a file from a script.
        given[key] = str(session.get(FILES).resolve(session, given[key]))
    fields = {"tool_name": tool_names(call)[0], "tool_input": given, "tool_use_id": call.call_id}
    if isinstance(call, FinishedCall):
        return {**fields, "tool_response": _response(call, given)}
    return fields


def _response(call: FinishedCall, given: Json) -> Json:
    content = text_of(call.result.content)
    if call.name == "bash":
        return {"stdout": content, "stderr": "", "interrupted": False}
    path = {"filePath": given["file_path"]} if "file_path" in given else {}
    return {**path, "success": True, "content": content}


def with_input(call: ToolCall, updated: Json) -> ToolCall:
    arguments = dict(updated)
    if call.name in _RENAMED:
        ours, theirs = _RENAMED[call.name]
        if theirs in arguments:
            arguments[ours] = arguments.pop(theirs)
    return call.replace(arguments=arguments)
