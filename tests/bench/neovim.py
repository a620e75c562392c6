"""How long Neovim's main loop stalls while the chat fills. Needs `nvim` on PATH.

Neovim draws to a real terminal of 160 by 50. A timer asks for the main loop every millisecond,
and the longest gap is how long a key could have waited.
"""

import contextlib
import fcntl
import json
import os
import pty
import struct
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path

import pynvim
from _rig import call, report, rig, say

from harness.nvim import PLUGIN
from harness.wire import wait_until

PROBE = """
local function clocks()
  local used = vim.uv.getrusage()
  local cpu = (used.utime.sec + used.stime.sec) * 1e3 + (used.utime.usec + used.stime.usec) / 1e3
  return vim.uv.hrtime() / 1e6, cpu
end
local wall, cpu = clocks()
_G.probe = { wall = 0, cpu = 0, events = 0 }
require("turngate.client").on("session/event", function() probe.events = probe.events + 1 end)
vim.uv.new_timer():start(1, 1, vim.schedule_wrap(function()
  local now, used = clocks()
  probe.wall, probe.cpu = math.max(probe.wall, now - wall), math.max(probe.cpu, used - cpu)
  wall, cpu = now, used
end))
"""
REPLAY = """
local session = require("turngate.session").current
require("turngate.ui.transcript").reset()
session.seq = -1
function _G.replay()
  require("turngate.client").request("session/attach", { sessionId = session.id, afterSeq = -1 })
end
"""
END = """
local chat = require("turngate.ui.document").buffer()
return table.concat(vim.api.nvim_buf_get_lines(chat, -4, -1, false)):find(..., 1, true)
"""


@contextlib.contextmanager
def neovim(bench):
    turngate, socket = str(Path(sys.executable).with_name("turngate")), bench.folder / "socket"
    patch, init = bench.folder / "patch.yml", bench.folder / "init.lua"
    patch.write_text(json.dumps([{"id": "session-title", "disabled": True}]))
    args = ["--patch", str(patch), "--model", "compatible/test", "--base-url", bench.model.url]
    init.write_text(f"vim.opt.runtimepath:prepend([[{PLUGIN}]])")
    env = {"PATH": os.environ["PATH"], "HOME": bench.folder, "TURNGATE_HOME": bench.home}
    env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))

    def drain():
        with contextlib.suppress(OSError):
            while output := os.read(screen, 65536):
                if b"\x1b[5n" in output:  # Neovim waits for the terminal's status
                    os.write(screen, b"\x1b[0n")

    threading.Thread(target=drain, daemon=True).start()
    argv = ["nvim", "-n", "-i", "NONE", "-u", init, "--listen", socket]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    process = subprocess.Popen(argv, env=env, cwd=bench.workspace, **streams)
    try:
        wait_until(socket.exists)
        editor = pynvim.attach("socket", path=str(socket))
        wait_until(lambda: editor.vvars["vim_did_enter"])
        editor.exec_lua("require('turngate').setup(...)", {"cmd": [turngate], "args": args})
        yield editor
    finally:
        process.terminate()
        process.wait()
        subprocess.run([turngate, "daemon", "stop"], env=env, capture_output=True)


def measure(editor, name, command, last_words):
    editor.exec_lua("probe.wall, probe.cpu, probe.events = 0, 0, 0")
    start = time.monotonic()
    editor.command(command)
    while not editor.exec_lua(END, last_words):
        assert time.monotonic() - start < 120, f"{last_words} never appeared"
        time.sleep(0.05)
    probe = editor.exec_lua("return probe")
    print(f"{name}: {probe['events']} live events, {time.monotonic() - start:.1f} s")
    report("  longest stall", probe["wall"], goal=16)
    report("  most processor time in one stall", probe["cpu"], goal=16)


def deltas(paced):
    for number in range(20_000):
        yield "\n\n- **Next** " if number % 40 == 0 else "`code` " if number % 9 == 0 else "word "
        if paced:  # so that the daemon finds nothing to join
            yield lambda: time.sleep(0.0002)


with rig() as bench, neovim(bench) as editor:
    (bench.workspace / "a.txt").write_text("a line of a file\n" * 200)
    bench.model.script(say("Ready."))
    editor.exec_lua(PROBE)
    measure(editor, "first use: loading, connecting", "Turngate ask Go", "Ready.")
    for name, pieces in {
        "20,000 deltas at once": deltas(paced=False),
        "20,000 deltas, paced": deltas(paced=True),
        "20,000 deltas with no newline": ["word "] * 20_000,
    }.items():
        bench.model.script(say(*pieces, f"\nEnd of {name}"))
        measure(editor, name, "Turngate queue Go", f"End of {name}")
    editor.exec_lua(REPLAY)
    measure(editor, "all those events again, in one burst", "lua replay()", f"End of {name}")

    bench.model.script(*(call("read", file_path="a.txt") for _ in range(499)), say("Step 500."))
    measure(editor, "500 steps, live", "Turngate new Go", "Step 500.")
    session = editor.exec_lua("return require('turngate.session').current.id")
    editor.exec_lua("require('turngate.session').switch(nil)")
    measure(editor, "opening that session", f"Turngate resume {session}", "Step 500.")
