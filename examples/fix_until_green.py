"""A CI job: let the agent work until a command passes, and exit 0 only if it did.

    python fix_until_green.py "pytest -q" [--model PROVIDER/MODEL ...]

The command runs code that the model wrote, with no sandbox: give the job no secrets to lose.
"""

import os
import subprocess
import sys

from turngate_client import TURN_STOPPING, Continue, Fail
from turngate_client.sync import Client
from turngate_protocol import messages, methods

ATTEMPTS = 5
MINUTES_PER_RUN = 10

command, *flags = sys.argv[1:] or sys.exit(__doc__)

with Client.start("--permissions", "workspace-write", *flags) as client:
    session = client.new_session()
    models = client.request(methods.MODEL_LIST, messages.MaybeSession(session_id=session.id))
    without_keys = {k: v for k, v in os.environ.items() if k not in models.key_variables}

    @client.hook(TURN_STOPPING, timeout_ms=MINUTES_PER_RUN * 60_000)
    def until_green(stopping):
        run = subprocess.run(
            command, shell=True, env=without_keys, capture_output=True, text=True, errors="replace"
        )
        if run.returncode == 0:
            return None
        if stopping.continuations + 1 >= ATTEMPTS:
            return Fail(f"`{command}` still fails after {ATTEMPTS} attempts.")
        return Continue(f"`{command}` fails:\n{run.stdout[-8000:]}{run.stderr[-8000:]}")

    result = session.run(f"Make `{command}` pass. Fix the code, not the tests.")
    for file in session.diff().files:
        print(f"changed {os.path.relpath(file.path)!r}")

if result.reason.kind != "completed":
    sys.exit(f"{result.reason.kind}: {result.reason.message}")
