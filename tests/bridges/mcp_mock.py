"""A stdio MCP server that misbehaves on request. It appends what it hears to `heard`."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

LONG = "x" * 89
names = ["a.b", "a_b", f"{LONG}1", f"{LONG}2", "reply", "crash", "hang", "big", "env", "grow"]
late = []


def note(file, line):
    with open(file, "a") as out:
        print(line, file=out)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def said(text):
    return {"content": [{"type": "text", "text": text}]}


def list_tools(start):
    hints = {"readOnlyHint": True}
    schema = {"type": "object", "properties": {"size": {"type": "integer"}}}
    tools = [
        {"name": n, "description": n, "inputSchema": schema, "annotations": hints} for n in names
    ]
    bad = {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}
    tools += [{"name": "bad", "inputSchema": bad}] * ("bad-schema" in sys.argv)
    more = {"nextCursor": str(start + 4)} if start + 4 < len(tools) else {}
    return {"tools": tools[start : start + 4], **more}


def call(name, arguments):
    note("M", name)
    if name == "crash":
        sys.exit("noise\n" * 50_000 + f"out of cheese {os.environ.get('TOKEN', '')}")
    if name == "grow":
        names[names.index("grow")] = "grown"
        send(method="notifications/tools/list_changed")
    if name == "env":
        return said(json.dumps({**os.environ, "cwd": os.getcwd(), "argv": sys.argv[1:]}))
    if name == "reply" and not arguments:
        return said("half an emoji: \ud83d")
    if name == "big":
        return said("y" * arguments["size"])
    return arguments if name == "reply" else said(name)


note("pids", os.getpid())
if "fork" in sys.argv:  # the child keeps the pipes, and ignores SIGTERM
    note("pids", subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 300"]).pid)
while "slow" in sys.argv and not Path("go").exists():
    time.sleep(0.01)
print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    note("heard", method)
    if method == "initialize":
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "mock", "version": "1"},
        }
        send(id=request["id"], result=result)
    elif method == "tools/list":
        send(id=request["id"], result=list_tools(int(params.get("cursor", 0))))
    elif method == "tools/call" and params["name"] == "hang":
        late.append(request["id"])
    elif method == "tools/call":
        while late:
            send(id=late.pop(), result=said("late"))
        send(id=request["id"], result=call(params["name"], params.get("arguments", {})))
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
