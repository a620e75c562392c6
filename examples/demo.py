"""A script takes part in an agent's turn: it vetoes a command, approves a diff, and insists on
a passing test. The daemon, the tools and the files are real. The model is scripted: no key needed.
"""

import asyncio
import difflib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from turngate_client import PRE_EXECUTE, TURN_STOPPING, Client, Continue, Deny, text_of
from turngate_protocol.events import AssistantMessage, ToolCalled, ToolFinished

FILES = {
    "prices.py": "def total(prices):\n    return sum(prices[1:])\n",
    "test_prices.py": "from prices import total\n\nassert total([2, 3]) == 5, total([2, 3])\n",
}


def reply(text, tool=None, **arguments):
    return {"text": text, "calls": [{"name": tool, "arguments": arguments}] if tool else []}


SCRIPT = [
    reply("The quickest way is to delete the test.", "bash", command="rm test_prices.py"),
    reply("Then it is probably fine as it is."),
    reply("I will look at the code.", "read", file_path="prices.py"),
    reply(
        "It skips the first price.",
        "edit",
        file_path="prices.py",
        old_string="prices[1:]",
        new_string="prices",
    ),
    reply("Fixed: total() now counts every price."),
]


def say(who, text):
    print(f"{who:>8} | {text}", flush=True)


def run_test(repository):
    command = [sys.executable, "-B", "test_prices.py"]
    return subprocess.run(command, cwd=repository, capture_output=True, text=True)


def approve(request):
    if request.diff is None:
        return False
    say("script", f"approves this diff of {Path(request.diff.path).name}:")
    old, new = request.diff.old_text.splitlines(), request.diff.new_text.splitlines()
    for line in list(difflib.unified_diff(old, new, lineterm=""))[3:]:
        say("", f"  {line}")
    return True


def narrate(event):
    match event:
        case AssistantMessage(content=content):
            say("model", text_of(content))
        case ToolCalled(name=name, arguments=arguments):
            say("call", f"{name} {arguments.get('command') or arguments['file_path']}")
        case ToolFinished(is_error=True, content=content):
            say("result", text_of(content))


async def fix(repository, home):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "TURNGATE_HOME": str(home)}
    async with Client.start(cwd=repository, env=env, approve=approve) as client:

        @client.hook(PRE_EXECUTE, tools=["bash"])
        async def keep_the_tests(call, next):
            if call.arguments["command"].startswith("rm "):
                say("script", "denies the command (tools/pre-execute)")
                return Deny("Fix the code, and leave the test alone.")
            return await next(call)

        @client.hook(TURN_STOPPING)
        async def until_green(stopping):
            test = await asyncio.to_thread(run_test, repository)
            if test.returncode:
                say("script", "holds the turn open: the test still fails (agent/turn-stopping)")
                return Continue(f"The test still fails:\n{test.stderr}")
            say("script", "lets the turn end: the test passes")
            return None

        patch = [
            {"id": "provider-mock", "config": {"script": SCRIPT}},
            {"id": "session-title", "disabled": True},
        ]
        session = await client.new_session(model="mock/script", patch=patch)
        say("user", prompt := "Make the test pass.")
        turn = await session.start(prompt)
        async for event in turn:
            narrate(event)
        return await turn.result()


def main():
    print("The model is scripted. The daemon, its tools and the scratch repository are real.\n")
    with tempfile.TemporaryDirectory() as repository, tempfile.TemporaryDirectory() as home:
        for name, text in FILES.items():
            Path(repository, name).write_text(text)
        reason = asyncio.run(fix(repository, home)).reason
    print(f"\nThe turn ended: {reason.kind}. {reason.message or ''}".rstrip())
    return 0 if reason.kind == "completed" else 1


if __name__ == "__main__":
    sys.exit(main())
