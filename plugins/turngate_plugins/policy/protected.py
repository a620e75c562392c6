"""Files that ask whatever the rules allow: those that grant power, and likely secrets."""

import os
import re
from functools import cached_property
from pathlib import Path

from turngate.api import Setup

_SECRET = re.compile(
    r"""/(?: \.env(?:\.[^/]*)? | [^/]+\.env | \.envrc | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]*
    | [^/]+\.(?:pem|key|p12|pfx|ppk|jks|keystore|tfstate)
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.git-credentials | \.htpasswd | \.vault-token
    | \.?credentials(?:\.(?:json|toml|ya?ml))? | secrets\.(?:json|toml|ya?ml)
    | application_default_credentials\.json | \.docker/config\.json | \.kube/config | gh/hosts\.yml
    | proc/(?:[^/]+/task/)?[^/]+/environ )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATES = {"example", "sample", "template", "dist", "defaults"}
_KEY_FOLDERS = {".ssh", ".gnupg"}
_CONTROL_FOLDERS = (".git", ".turngate")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _within(path: Path, folder: Path) -> bool:
    """Case is ignored, as it is by a Mac's disk."""
    return f"{path}/".lower().startswith(f"{folder}/".lower())


class Protected:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @cached_property
    def _state(self) -> Path:
        return _real(self._setup.home.state)

    def is_source(self, path: Path) -> bool:
        return any(_within(path, _real(source)) for source in self._setup.sources)

    def controls_tools(self, path: Path) -> bool:
        """Whether git or Turngate may run what is written there."""
        linked = (self._setup.workspace / name for name in _CONTROL_FOLDERS)
        folders = [self._state, *map(_real, (self._setup.home.config, *linked))]
        return any(part.lower() in _CONTROL_FOLDERS for part in path.parts) or any(
            _within(path, folder) for folder in folders
        )

    def is_secret(self, path: Path) -> bool:
        if _within(path, self._state):
            return True
        if not _KEY_FOLDERS.isdisjoint(path.parts):
            return path.suffix != ".pub"
        return (
            bool(_SECRET.search(str(path)))
            and _TEMPLATES.isdisjoint(path.name.lower().split("."))
            and not os.path.isdir(path)  # a virtual environment may be called `.env`
        )
