"""`turngate install`: puts an editor's plugin where that editor finds it."""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

import turngate
from turngate.cli.terminal import Screen, literal
from turngate_protocol.errors import ConfigurationError

MARKER = ".installed-by-turngate"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("editor", choices=INSTALLERS)


def main(args: argparse.Namespace) -> int:
    try:
        report = INSTALLERS[args.editor]()
    except OSError as error:
        raise ConfigurationError(f"The plugin could not be installed: {error}") from error
    Screen(args.stdout).write(report)
    return 0


def bundled(editor: str) -> Path:
    """The plugin's folder: in the wheel, or in the checkout of an editable install."""
    package = Path(turngate.__file__).parent
    shipped = package / "editors" / editor
    return shipped if shipped.is_dir() else package.parents[1] / "clients" / editor


def install_nvim() -> str:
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


INSTALLERS = {"nvim": install_nvim}
