"""A workspace's configuration counts only while the user trusts its exact content."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from turngate.kernel.launch import Home
from turngate.kernel.patches import named_files, parse, read_source
from turngate_protocol.errors import ConfigurationError

MAX_PLUGIN_FILES = 64


def config_path(workspace: Path) -> Path:
    return workspace / ".turngate" / "config.yml"


def record_path(home: Home, workspace: Path) -> Path:
    return home.state / "trust" / hashlib.sha256(os.fsencode(workspace)).hexdigest()


@dataclass(frozen=True)
class WorkspaceConfig:
    """The configuration file and the plugin files that it names, as read at one moment."""

    workspace: Path
    files: dict[Path, bytes | None]
    problem: str | None = None  # why `files` may be incomplete, and so cannot be trusted

    @classmethod
    def read(cls, workspace: Path) -> "WorkspaceConfig":
        path = config_path(workspace)
        files: dict[Path, bytes | None] = {}
        # Until it is trusted, not even a broken file may stop a turn.
        try:
            source = files[path] = read_source(path)
            named = dict.fromkeys(named_files(parse(source or b"", str(path)), path.parent))
            if len(named) > MAX_PLUGIN_FILES:
                raise ValueError(f"it names over {MAX_PLUGIN_FILES} plugin files")
            for file in named:
                files[file] = read_source(file)
        except ConfigurationError as error:
            return cls(workspace, files, str(error))
        except ValueError as error:
            return cls(workspace, files, f"{path}: {error}")
        return cls(workspace, files)

    @property
    def exists(self) -> bool:
        return self.files.get(config_path(self.workspace), b"") is not None

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()

    def is_trusted(self, home: Home) -> bool:
        record = read_source(record_path(home, self.workspace))
        return not self.problem and record == self.digest.encode()

    def needs_trust(self, home: Home) -> bool:
        is_users_own = config_path(self.workspace) == home.config / "config.yml"
        return self.exists and not is_users_own and not self.is_trusted(home)

    def trust(self, home: Home) -> None:
        if self.problem:
            raise ConfigurationError(self.problem)
        path = record_path(home, self.workspace)
        try:
            for folder in (home.state, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_text(self.digest)
        except OSError as error:
            raise ConfigurationError(f"{error.filename or path}: {error.strerror}") from error
