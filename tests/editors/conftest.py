import contextlib
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from harness.nvim import PLUGIN, Nvim
from harness.vscode import BROWSER_FLAGS, VSCode, package

INIT = """
_G.notifications = {}
vim.notify = function(text) table.insert(_G.notifications, text) end
vim.opt.runtimepath:prepend(vim.env.TEST_PLUGIN)
require("turngate").setup(vim.json.decode(vim.env.TEST_OPTIONS))
"""


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
def vsix(program, tmp_path_factory):
    program("npm")
    return package(tmp_path_factory.mktemp("vsix") / "extension")


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which others need
def browser(program, tmp_path_factory):
    executable = program("chromium")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS, env=env)


@pytest.fixture(scope="session")
def code_server(program):
    return program("code-server")


@pytest.fixture
def vscode(code_server, vsix, browser, tmp_path, env, workspace, model_flags, turngate):
    """Opens the workspace in VS Code, on this home's shared daemon and the scripted model.

    `settings` are the user's, and `extensions` are installed besides ours. Each window leaves a
    last picture of itself in its `folder`.
    """
    editors = []
    # tmp_path may be too long for the names of the sockets that code-server keeps with its data.
    short = tempfile.TemporaryDirectory()

    def start(
        settings=None,
        *,
        preset="full-access",
        patch=(),
        model=model_flags,
        extensions=(),
        trusted=True,
        extra_env=None,
    ):
        folder = tmp_path / f"vscode{len(editors) + 1}"
        folder.mkdir()
        link = Path(short.name, folder.name)
        link.symlink_to(folder)
        patch_path = folder / "patch.yml"
        patch_path.write_text(json.dumps([{"id": "session-title", "disabled": True}, *patch]))
        args = ["--patch", str(patch_path), *model, *(["--permissions", preset] if preset else [])]
        ours = {"turngate.path": shutil.which("turngate", path=env["PATH"]), "turngate.args": args}
        editor = VSCode(code_server, browser, link, env | (extra_env or {}))
        editors.append(editor)
        editor.configure(ours | (settings or {}))
        # Folders first: VS Code looks for them only until it has made its list of extensions.
        for extension in sorted([vsix, *extensions], key=Path.is_file):
            editor.install(extension)
        editor.open(workspace, trusted=trusted)
        return editor

    with short, contextlib.ExitStack() as cleanup:
        cleanup.callback(turngate, "daemon", "stop")
        yield start
        for editor in editors:
            cleanup.callback(editor.close)
        for editor in editors:
            if not editor.page.is_closed():
                editor.screenshot(editor.folder / "last.png")
