import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.nvim import PLUGIN, Nvim

INIT = """
_G.notifications = {}
vim.notify = function(text) table.insert(_G.notifications, text) end
vim.opt.runtimepath:prepend(vim.env.TEST_PLUGIN)
require("turngate").setup(vim.json.decode(vim.env.TEST_OPTIONS))
"""


@pytest.fixture
def program():
    """Finds a program on PATH. Without it the test is skipped, except in CI."""

    def find(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("TURNGATE_REQUIRE_EDITORS") == "1":
            pytest.fail(f"{name} is not on PATH, and TURNGATE_REQUIRE_EDITORS is set")
        pytest.skip(f"{name} is not on PATH")

    return find


@pytest.fixture
def nvim(program, tmp_path, env, workspace, model_flags, turngate):
    """Starts Neovim in the workspace, on this home's shared daemon and the scripted model.

    `init` is Lua for the end of its init.lua, and `options` go to `setup`.
    """
    executable, editors, serials = program("nvim"), [], itertools.count(1)
    sockets = tempfile.TemporaryDirectory()  # tmp_path may be too long for a socket's name

    def start(init="", *, preset="full-access", patch=(), model=model_flags, **options):
        serial = next(serials)
        patch_path, init_path = tmp_path / f"nvim{serial}.yml", tmp_path / f"nvim{serial}/init.lua"
        patch_path.write_text(json.dumps([{"id": "session-title", "disabled": True}, *patch]))
        init_path.parent.mkdir()
        init_path.write_text(INIT + init)
        args = ["--patch", str(patch_path), *model, *(["--permissions", preset] if preset else [])]
        ours = {"TEST_PLUGIN": str(PLUGIN), "TEST_OPTIONS": json.dumps({"args": args, **options})}
        socket = Path(sockets.name, str(serial))
        editors.append(Nvim([executable, "-u", str(init_path)], env | ours, workspace, socket))
        return editors[-1]

    with sockets:
        yield start
        try:
            for editor in editors:
                editor.close()
        finally:
            turngate("daemon", "stop")
