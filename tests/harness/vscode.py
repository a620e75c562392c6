"""Drives real VS Code (code-server in Chromium) that has our packaged extension."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from harness.wire import wait_until

EXTENSION = Path(__file__).parents[2] / "clients" / "vscode"
PATIENCE_MS = 30_000

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SERVER_FLAGS = [
    *("--bind-addr", "127.0.0.1:0", "--auth", "none"),
    *("--disable-telemetry", "--disable-update-check", "--disable-proxy"),
    "--disable-getting-started-override",
]
QUIET = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "workbench.enableExperiments": False,
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "files.autoSave": "off",  # as on the desktop
    "security.workspace.trust.startupPrompt": "never",
    "typescript.disableAutomaticTypeAcquisition": True,
}
# Each theme's name, and the class that the workbench has under it.
THEMES = {
    "dark": ("Dark Modern", "vs-dark"),
    "light": ("Light Modern", "vs"),
    "contrast": ("Default High Contrast", "hc-black"),
}

expect.set_options(timeout=PATIENCE_MS)


def package(folder):
    """Builds the .vsix from a copy in `folder`, so that test runs do not share an output."""
    modules = EXTENSION / "node_modules"
    assert modules.is_dir(), f"Run `npm install` in {EXTENSION} first, as `make test` does."
    shutil.copytree(
        EXTENSION, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    )
    (folder / "node_modules").symlink_to(modules)
    _run(["npm", "run", "package"], {"PATH": os.environ["PATH"], "HOME": str(folder)}, folder)
    return folder / "turngate.vsix"


def code_server_command(executable, folder):
    """The command for a code-server that keeps its settings and extensions in `folder`."""
    prefix = Path(executable).resolve().parents[1]
    entry = prefix / "share/code-server/out/node/entry.js"
    # conda-forge's launcher takes any node from PATH, and splits its arguments at spaces.
    program = [prefix / "bin/node", entry] if entry.exists() else [executable]
    places = ["--user-data-dir", folder / "data", "--extensions-dir", folder / "extensions"]
    return [str(word) for word in (*program, *places)]


def _run(argv, env, cwd):
    done = subprocess.run(argv, env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class VSCode:
    """`page` is Playwright's page of the workbench, and `view` the document of our webview."""

    def __init__(self, executable, browser, folder, env):
        self.folder = folder
        self._command = code_server_command(executable, folder)
        self._env = env | {"EXTENSIONS_GALLERY": "{}"}
        self._settings = dict(QUIET)
        self._server = None
        self._context = browser.new_context(viewport={"width": 1280, "height": 800})
        self._context.set_default_timeout(PATIENCE_MS)
        self.page = self._context.new_page()
        self.view = self.page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def install(self, extension):
        """A .vsix, or the folder of an extension that needs no build."""
        if extension.is_dir():
            manifest = json.loads((extension / "package.json").read_text())
            name = "{publisher}.{name}-{version}".format(**manifest)
            shutil.copytree(extension, self.folder / "extensions" / name)
        else:
            _run([*self._command, "--install-extension", str(extension)], self._env, self.folder)

    def open(self, workspace, *, trusted=True):
        log = self.folder / "server.log"
        argv = [*self._command, *SERVER_FLAGS, *(["--disable-workspace-trust"] if trusted else [])]
        with log.open("w") as output:
            self._server = subprocess.Popen(
                argv,
                env=self._env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        address = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()))
        self.page.goto(f"{address[0]}?folder={quote(str(workspace))}")
        self._wait_for_workbench()

    def configure(self, settings):
        """Changes the user's settings. An open window follows a moment later."""
        self._settings |= settings
        for scope in ("User", "Machine"):  # a remote window reads machine settings from the second
            path = self.folder / "data" / scope / "settings.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(self._settings))

    def command(self, title):
        """Runs a command from the palette, such as `Turngate: Open Chat`."""
        self._quick_open(f">{title}", title)

    def open_file(self, name):
        self._quick_open(name, Path(name).name)
        expect(self.page.locator(".tab.active", has_text=Path(name).name).first).to_be_visible()

    def pick(self, text):
        """Chooses from the quick pick that is open."""
        self._row(text).click()

    def theme(self, kind):
        """`dark`, `light` or `contrast`."""
        name, marker = THEMES[kind]
        self.configure({"workbench.colorTheme": name})
        self.page.locator(f".monaco-workbench.{marker}").wait_for()

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def side_bar_width(self, width):
        """Drags the edge of the side bar, which must be open."""
        box = self.page.locator(".part.sidebar").bounding_box()
        mouse, middle = self.page.mouse, box["y"] + box["height"] / 2
        mouse.move(box["x"] + box["width"], middle)
        mouse.down()
        mouse.move(box["x"] + width, middle, steps=3)
        mouse.up()

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
        self._wait_for_workbench()

    def screenshot(self, path):
        self.page.screenshot(path=path, animations="disabled")

    def close(self):
        try:
            self._context.close()
        finally:
            if self._server:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._server.pid, signal.SIGKILL)  # with its hosts and watchers
                self._server.wait()

    def _wait_for_workbench(self):
        self.page.locator(".activitybar .action-item").first.wait_for()

    def _row(self, text):
        return self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first

    def _quick_open(self, typed, wanted):
        # An open palette does not learn of commands that extensions add later, so open it anew.
        box = self.page.locator(".quick-input-box input")
        for last in [False] * 14 + [True]:
            try:
                self.page.keyboard.press("F1")
                box.fill(typed, timeout=2000)
                self._row(wanted).click(timeout=2000)
                return
            except PlaywrightTimeout:
                if last:
                    raise
                if box.is_visible():
                    box.press("Escape")
