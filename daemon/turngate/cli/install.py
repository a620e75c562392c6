"""`turngate install`: puts an editor's plugin where that editor finds it."""

import argparse
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import turngate
from turngate.cli import vsix
from turngate.cli.terminal import Screen, literal
from turngate_protocol.errors import ConfigurationError

MARKER = ".installed-by-turngate"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    plugins = parser.add_subparsers(dest="plugin", required=True)
    plugins.add_parser("nvim", help="copy the plugin into Neovim's packages")
    vscode = plugins.add_parser("vscode", help="build the extension with npm, and install it")
    add = vscode.add_mutually_exclusive_group().add_argument
    add("--editor", metavar="COMMAND", help=f"default: the first of {', '.join(vsix.EDITORS)}")
    add("--vsix", metavar="FILE", type=Path, help="only write the extension to this file")


def main(args: argparse.Namespace) -> int:
    try:
        report = INSTALLERS[args.plugin](args)
    except OSError as error:
        raise ConfigurationError(f"The plugin could not be installed: {error}") from error
    Screen(args.stdout).write(report)
    return 0


def bundled(editor: str) -> Path:
    """The plugin's folder: in the wheel, or in the checkout of an editable install."""
    package = Path(turngate.__file__).parent
    shipped = package / "editors" / editor
    return shipped if shipped.is_dir() else package.parents[1] / "clients" / editor


def install_nvim(_: argparse.Namespace) -> str:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    packages = data / (os.environ.get("NVIM_APPNAME") or "nvim") / "site/pack/turngate"
    target = packages / "start/turngate"
    if target.is_symlink() or (target.exists() and not (target / MARKER).exists()):
        raise ConfigurationError(f"{target} was not made by this command. Move it away first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # Copied beside its place first, so that a failed copy leaves the old plugin whole.
    with tempfile.TemporaryDirectory(dir=packages) as scratch:
        fresh = Path(scratch, "new")
        shutil.copytree(bundled("nvim"), fresh, ignore=shutil.ignore_patterns(".*", "*.toml"))
        (fresh / MARKER).write_text(f"{turngate.__version__}\n")
        _write_help_tags(fresh / "doc")
        if target.exists():
            target.rename(Path(scratch, "old"))
        fresh.rename(target)
    return f"Installed in {literal(str(target))}.\nRestart Neovim, and run :checkhealth turngate."


def _write_help_tags(folder: Path) -> None:
    """What `:helptags` would write. Neovim does not run that for a package."""
    lines = [
        f"{tag}\t{page.name}\t/*{tag}*\n"
        for page in folder.glob("*.txt")
        for tag in re.findall(r"(?<!\S)\*([^\s*|]+)\*(?!\S)", page.read_text("utf-8"))
    ]
    if lines:
        (folder / "tags").write_text("".join(sorted(lines)), "utf-8")


def install_vscode(args: argparse.Namespace) -> str:
    if args.vsix:
        if args.vsix.is_dir() or not args.vsix.parent.is_dir():
            raise ConfigurationError(f"--vsix needs a file in a folder that exists: {args.vsix}")
        vsix.build(bundled("vscode"), args.vsix)
        return f"Wrote {literal(str(args.vsix))}."
    editor = vsix.find_editor(args.editor)
    vsix.install(bundled("vscode"), editor)
    return f"Installed with {literal(editor)}.\nReload its windows, and open the Turngate view."


INSTALLERS: dict[str, Callable[[argparse.Namespace], str]] = {
    "nvim": install_nvim,
    "vscode": install_vscode,
}
