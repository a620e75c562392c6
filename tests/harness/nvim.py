"""Drives a real headless Neovim that has our plugin."""

import contextlib
import subprocess
from pathlib import Path

import pynvim

from harness.wire import PATIENCE, wait_until

PLUGIN = Path(__file__).parents[2] / "clients" / "nvim"


class Nvim:
    """`api` is pynvim's handle. What `vim.notify` is given is kept in `notifications`."""

    def __init__(self, argv, env, cwd, socket):
        argv = [argv[0], "--headless", "-n", "-i", "NONE", "--listen", str(socket), *argv[1:]]
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=quiet, stdout=quiet, stderr=quiet
        )
        self.api = wait_until(lambda: _attach(socket))
        self.wait("vim.v.vim_did_enter == 1")

    def lua(self, code, *arguments):
        """Runs a chunk, which has the arguments as `...`, and gives what it returns."""
        return self.api.exec_lua(code, *arguments)

    def value(self, expression, *arguments):
        return self.lua(f"return {expression}", *arguments)

    def wait(self, expression, *arguments):
        """The expression's value, once Python takes it for true."""
        return wait_until(lambda: self.value(expression, *arguments))

    def command(self, line):
        self.api.command(line)

    def keys(self, keys):
        """Types, with `<CR>` and the like. It does not wait for the effect."""
        self.api.input(keys)

    def lines(self, buffer=0):
        return self.api.api.buf_get_lines(buffer, 0, -1, False)

    @property
    def notifications(self):
        return self.value("_G.notifications")

    def request(self, method, /, **params):
        """A request through the plugin's connection: `{"result": ...}` or `{"error": ...}`."""
        send = """
            local method, params = ...
            _G.reply = nil
            require("turngate.client").request(method, params, function(err, result)
              _G.reply = { error = err and err.message, result = result }
            end)
        """
        self.lua(send, method, params)
        return self.wait("_G.reply")

    def run(self, text="Go."):
        """One turn of a new session, without the chat."""
        made = self.request("session/new", cwd=self.value("vim.fn.getcwd()"))
        assert "result" in made, made
        return self.request("turn/run", sessionId=made["result"]["sessionId"], input=text)["result"]

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(OSError, EOFError):
                self.keys("<C-\\><C-n>:qall!<CR>")
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            with contextlib.suppress(OSError, RuntimeError):
                self.api.close()


def _attach(socket):
    return pynvim.attach("socket", path=str(socket)) if socket.exists() else None
