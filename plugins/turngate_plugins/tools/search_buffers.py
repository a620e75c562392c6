"""Lets ripgrep search unsaved text, with the same patterns, globs and ignore files."""

import os
from pathlib import Path

_IGNORE_FILES = (".git", ".gitignore", ".ignore", ".rgignore")


def mirrored(mirror: Path, path: Path) -> Path:
    return mirror / path.relative_to("/")


def fill(mirror: Path, texts: dict[Path, str]) -> None:
    """Lay the texts out under `mirror` as they would lie under `/`."""
    for path, text in texts.items():
        (copy := mirrored(mirror, path)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(text.encode())
    # The links come last, so that nothing is written through one. ripgrep lists no links.
    for folder in {folder for path in texts for folder in path.parents}:
        for original in (folder / name for name in _IGNORE_FILES):
            if os.path.exists(original) and not (link := mirrored(mirror, original)).exists():
                link.symlink_to(original)
