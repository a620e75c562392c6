"""How a call is listed, so that clients need not know each tool."""

import os
from pathlib import Path

from turngate_protocol.base import Json
from turngate_protocol.display import visible
from turngate_protocol.events import ToolCalled

MAX_SUBJECT = 120
_MAIN_ARGUMENTS = ("command", "file_path", "pattern", "description", "question", "query", "url")


def announcement(call_id: str, name: str, arguments: Json, workspace: Path) -> ToolCalled:
    """It is logged before the call has a plan, so only the arguments can speak."""
    values = (*map(arguments.get, _MAIN_ARGUMENTS), *arguments.values())
    subject = next((value for value in values if value and isinstance(value, str)), "")
    given, path = arguments.get("file_path"), None
    if given and isinstance(given, str) and not given.startswith("~"):
        path = os.path.normpath(os.path.join(workspace, given))
        if subject is given:
            subject = path.removeprefix(f"{workspace}/")
    shown = subject.strip()[:MAX_SUBJECT].partition("\n")[0]
    title = f"{name} {shown}{'' if shown == subject.strip() else '…'}".rstrip()
    return ToolCalled(
        call_id=call_id, name=name, arguments=arguments, title=visible(title), path=path
    )
