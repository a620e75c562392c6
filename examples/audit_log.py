"""Append every tool call of a turn, and of its subagents, to a file of JSON lines.

    python audit_log.py audit.jsonl "PROMPT" [--permissions PRESET ...]

The first record of a call is written by a guard, so a call that cannot be recorded does not run.
"""

import json
import os
import sys
import time

from turngate_client import GUARD, TOOL_RESULT, current_session_id
from turngate_client.sync import Client

if len(sys.argv) < 3:
    sys.exit(__doc__)
path, prompt, *flags = sys.argv[1:]


def private(path, flags):
    return os.open(path, flags, 0o600)  # the arguments hold the text of your files


with open(path, "ab", buffering=0, opener=private) as log, Client.start(*flags) as client:

    def record(stage, call, **more):
        entry = {"time": time.time(), "session": current_session_id(), "stage": stage}
        entry |= {"call": call.call_id, "tool": call.name, **more}
        log.write(json.dumps(entry).encode() + b"\n")

    @client.hook(GUARD)
    def requested(call):
        record("requested", call, arguments=call.arguments)

    @client.hook(TOOL_RESULT)
    def finished(call):
        record("finished", call, arguments=call.arguments, failed=call.result.is_error)

    reason = client.new_session().run(prompt).reason

if reason.kind != "completed":
    sys.exit(f"{reason.kind}: {reason.message}")
