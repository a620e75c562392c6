"""Writes one JSON line to stderr for each tool call, whether it ran, failed or was denied."""

import json
import sys

from turngate.api import TOOL_RESULT, Context, FinishedCall, current_session


def apply(ctx: Context) -> None:
    @ctx.on(TOOL_RESULT)
    def log(call: FinishedCall) -> None:
        line = {
            "session": current_session().id,
            "tool": call.name,
            "arguments": call.arguments,
            "isError": call.result.is_error,
        }
        print(json.dumps(line), file=sys.stderr)
