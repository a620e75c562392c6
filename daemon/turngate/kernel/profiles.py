"""Composes the plugin rows from all layers, and remembers which bytes they came from."""

from dataclasses import dataclass, field
from pathlib import Path

from turngate.kernel import trust
from turngate.kernel.launch import Home, Launch
from turngate.kernel.patches import Row, apply_changes, parse, read_source
from turngate.kernel.settings import unknown
from turngate_protocol.base import Json
from turngate_protocol.errors import ConfigurationError

SHIPPED = Path(__file__).parent.parent / "profiles"

SessionPatch = list[Json] | str | None


@dataclass
class Composition:
    rows: dict[str, Row] = field(default_factory=dict)
    sources: dict[Path, bytes | None] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def read(self, path: Path) -> bytes | None:
        """Each file is read once, so what was trusted is what is loaded."""
        if path not in self.sources:
            self.sources[path] = read_source(path)
        return self.sources[path]

    def is_current(self) -> bool:
        """By content, since a quick change can leave the size and the time as they were."""
        try:
            return all(read_source(path) == source for path, source in self.sources.items())
        except ConfigurationError:
            return False  # composing again tells whether it matters

    def add_file(self, path: Path, required: bool = True) -> None:
        if (source := self.read(path)) is not None:
            apply_changes(self.rows, parse(source, str(path)), str(path), path.parent)
        elif required:
            raise ConfigurationError(f"{path}: no such file")

    def add_shipped(self, name: str) -> None:
        changes = parse((SHIPPED / f"{name}.yml").read_bytes(), name)
        apply_changes(self.rows, changes, "profile" if name == "base" else name, SHIPPED)


def compose(
    home: Home, launch: Launch, workspace: Path | None = None, *patches: SessionPatch
) -> Composition:
    composition = Composition()
    composition.add_shipped("base")
    _add_profile(composition, home, launch.profile)
    composition.add_file(home.config / "config.yml", required=False)
    if workspace:
        _add_workspace(composition, home, workspace)
    for path in launch.patches:
        composition.add_file(path)
    apply_changes(composition.rows, launch.flags, "flags", launch.cwd)
    for patch in patches:
        if isinstance(patch, str):
            composition.add_file(Path(patch))
        elif workspace:
            apply_changes(composition.rows, patch, "session patch", workspace)
    return composition


def _add_profile(composition: Composition, home: Home, name: str) -> None:
    folder = home.config / "profiles"
    if composition.read(folder / f"{name}.yml") is not None:
        composition.add_file(folder / f"{name}.yml")
    elif name in (shipped := ["editor", "headless"]):
        composition.add_shipped(name)
    else:
        own = [path.stem for path in folder.glob("*.yml")]
        raise ConfigurationError(f"{folder}: {unknown('profile', name, shipped + own)}")


def _add_workspace(composition: Composition, home: Home, workspace: Path) -> None:
    path = trust.config_path(workspace)
    if path == home.config / "config.yml":
        return  # TURNGATE_HOME is ~/.turngate, and the session is in ~
    config = trust.WorkspaceConfig.read(workspace)
    composition.sources |= config.files
    if config.exists:
        composition.read(trust.record_path(home, workspace))
        if config.is_trusted(home):
            composition.add_file(path)
        else:
            composition.notices.append(
                f"{path} is ignored, because you have not trusted its present content. "
                f"To review it, run `turngate trust` in {workspace}."
            )
