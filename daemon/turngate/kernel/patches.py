"""One layer of configuration: a list of changes to the plugin rows."""

import functools
import itertools
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from turngate.kernel.settings import unknown
from turngate_protocol.base import Json
from turngate_protocol.errors import ConfigurationError

MAX_FILE_BYTES = 1024 * 1024
MAX_VALUES = 100_000
MAX_DEPTH = 32

_SHAPES: dict[str, tuple[type, str]] = {
    "id": (str, "a string"),
    "name": (str, "a string"),
    "config": (dict, "a mapping"),
    "disabled": (bool, "true or false"),
}


@dataclass
class Row:
    """One plugin. `name` is a module, an entry point, or the absolute path of a file."""

    id: str
    name: str
    layer: str  # the last one that changed the row
    configs: list[tuple[str, Json]] = field(default_factory=list)  # with the layer of each
    disabled: bool = False

    @property
    def file(self) -> Path | None:
        return Path(self.name) if self.name.endswith(".py") else None


def read_source(path: Path) -> bytes | None:
    """The bytes of a configuration or plugin file, or None where there is none."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise ConfigurationError(f"{path}: not a regular file of at most 1 MiB")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ConfigurationError(f"{path}: {error.strerror}") from error


class _Loader(yaml.CSafeLoader):
    """Dates and `12:30`, which YAML 1.1 reads as a number in base 60, stay text as in JSON."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        if kind == "timestamp" or (kind in ("int", "float") and ":" in node.value):
            return self.construct_yaml_str(node)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError) as error:
            raise yaml.MarkedYAMLError(
                None, None, f"not a valid {kind}", node.start_mark
            ) from error


@functools.lru_cache(maxsize=64)
def parse(source: bytes, layer: str) -> Any:
    try:
        _check_size(source)
        return yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise ConfigurationError(f"{layer}{line}: {cause}{_odd_space(source)}") from error
    except yaml.reader.ReaderError as error:
        raise ConfigurationError(f"{layer}: not UTF-8 text: {error.reason}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigurationError(f"{layer}: {str(error).splitlines()[0]}") from error


def _odd_space(source: bytes) -> str:
    """A hint at the two causes of a syntax error that an editor does not show."""
    for number, line in enumerate(source.splitlines(), 1):
        if line.lstrip(b" ").startswith(b"\t") or "\xa0".encode() in line:
            return f" (line {number} has a tab or a no-break space; YAML needs plain spaces)"
    return ""


def _check_size(source: bytes) -> None:
    """Refuse deep nesting, aliases that multiply, and a key that would silently replace another."""
    sizes: dict[str | None, int] = {}
    frames: list[tuple[str | None, int, list[str | None] | None]] = []
    count = 0
    for event in yaml.parse(source, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start, items = frames.pop()
            sizes[anchor] = count - start
            keys = sorted(key for key in (items or [])[::2] if key)
            if twice := [key for key, other in itertools.pairwise(keys) if key == other]:
                raise ValueError(f"the key '{twice[0]}' is there twice")
        elif isinstance(event, yaml.NodeEvent):
            if frames and (items := frames[-1][2]) is not None:
                items.append(getattr(event, "value", None))
            if isinstance(event, yaml.CollectionStartEvent):
                is_mapping = isinstance(event, yaml.MappingStartEvent)
                frames.append((event.anchor, count, [] if is_mapping else None))
                sizes[event.anchor] = MAX_VALUES  # until it ends: it must not hold itself
            if isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1 + len(event.value) // 100  # long text counts for more
            count += (
                1 if isinstance(event, yaml.CollectionStartEvent) else sizes.get(event.anchor, 1)
            )
        if count > MAX_VALUES or len(frames) > MAX_DEPTH:
            raise ValueError(f"over {MAX_VALUES} values, or nested over {MAX_DEPTH} deep")


def apply_changes(rows: dict[str, Row], changes: Any, layer: str, folder: Path) -> None:
    """Plugin files are named relative to `folder`."""
    try:
        for change, is_new in _flatten(changes):
            _apply(rows, change, is_new, layer, folder)
    except ValueError as error:
        raise ConfigurationError(f"{layer}: {error}") from error


def named_files(changes: Any, folder: Path) -> list[Path]:
    names = (change.get("name") for change, _ in _flatten(changes))
    return [folder / name for name in names if isinstance(name, str) and name.endswith(".py")]


def _flatten(changes: Any) -> list[tuple[Json, bool]]:
    flat = []
    for change in _mappings(changes):
        if "insert" not in change:
            flat.append((change, False))
        elif len(change) > 1:
            raise ValueError("`insert` stands alone in its item, with a list of rows under it")
        else:
            flat += [(row, True) for row in _mappings(change["insert"])]
    return flat


def _mappings(items: Any) -> list[Json]:
    if items is None:
        return []
    if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
        raise ValueError("expected a list of rows, such as `- {id: model, config: {...}}`")
    return list(items)


def _apply(rows: dict[str, Row], change: Json, is_new: bool, layer: str, folder: Path) -> None:
    for key, value in change.items():
        if key not in _SHAPES:
            raise ValueError(unknown("key", key, [*_SHAPES, "insert"]))
        if value is not None and not isinstance(value, _SHAPES[key][0]):
            raise ValueError(f"`{key}` must be {_SHAPES[key][1]}, not {type(value).__name__}")
    row_id, name = change.get("id"), change.get("name")
    if not row_id or (is_new and not name):
        raise ValueError("a row needs an `id`, and a new row a `name` too")
    if is_new and row_id in rows:
        raise ValueError(f"the id '{row_id}' is taken; to change that row, leave out `insert`")
    if not is_new and row_id not in rows:
        raise ValueError(unknown("id", row_id, rows))
    row = rows.setdefault(row_id, Row(row_id, "", layer))
    row.layer = layer
    if name:
        row.name = str(folder / name) if name.endswith(".py") else name
    if change.get("config"):
        row.configs.append((layer, change["config"]))
    if change.get("disabled") is not None:
        row.disabled = change["disabled"]
