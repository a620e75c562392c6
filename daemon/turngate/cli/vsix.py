"""Builds the VS Code extension with npm, and hands it to an editor."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from turngate_protocol.errors import ConfigurationError

EDITORS = ("code", "codium", "cursor", "code-server")
OLDEST_NODE = 20
_BUILT = shutil.ignore_patterns("node_modules", "dist", "*.vsix")  # in a checkout


def find_editor(chosen: str | None) -> str:
    wanted = [chosen] if chosen else EDITORS
    for name in wanted:
        if found := shutil.which(name):
            return found
    raise ConfigurationError(
        f"No editor was found (looked for {', '.join(wanted)}). Name its command with --editor, or"
        " write the extension with --vsix FILE and run 'Extensions: Install from VSIX' on that."
    )


def build(sources: Path, target: Path) -> None:
    _require_node()
    print("Building the extension with npm...", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(prefix="turngate-") as scratch:
        folder = shutil.copytree(sources, Path(scratch, "extension"), ignore=_BUILT)
        _run("npm", "install", "--omit=dev", cwd=folder)
        _run("npm", "run", "package", cwd=folder)
        shutil.copyfile(folder / "turngate.vsix", target)


def install(sources: Path, editor: str) -> None:
    with tempfile.TemporaryDirectory(prefix="turngate-") as scratch:
        package = Path(scratch, "turngate.vsix")
        build(sources, package)
        _run(editor, "--install-extension", str(package), "--force")


def _require_node() -> None:
    needs = f"Building the extension needs Node.js {OLDEST_NODE} or later, and npm"
    if missing := [name for name in ("node", "npm") if not shutil.which(name)]:
        raise ConfigurationError(f"{needs}. Not on PATH: {', '.join(missing)}.")
    version = _run("node", "--version").strip()
    major = version.removeprefix("v").partition(".")[0]
    if not major.isdecimal() or int(major) < OLDEST_NODE:
        raise ConfigurationError(f"{needs}. The node on PATH is {version}.")


def _run(*argv: str, cwd: Path | None = None) -> str:
    done = subprocess.run(
        argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-4000:]
        raise ConfigurationError(f"`{' '.join(argv)}` failed:\n{output}")
    return done.stdout
