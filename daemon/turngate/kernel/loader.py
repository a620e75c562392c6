"""Finds a row's module and validates its configuration."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ValidationError

from turngate.kernel.context import Context, Service
from turngate.kernel.launch import Home, Launch
from turngate.kernel.patches import Row
from turngate.kernel.profiles import Composition, compose
from turngate.kernel.settings import additive_keys, check_keys, has_plain_defaults, merge
from turngate_protocol.base import Json, explain
from turngate_protocol.errors import ConfigurationError

ENTRY_POINT_GROUP = "turngate.plugins"


@dataclass(frozen=True)
class Plugin:
    apply: Callable[[Context], object]
    inject: list[Service[Any]]
    config: Json
    file: str | None


def load(row: Row, composition: Composition) -> Plugin:
    try:
        module = _run_file(row.file, composition) if row.file else _import(row.name)
        inject = list(getattr(module, "inject", []))
        if not callable(getattr(module, "apply", None)) or inspect.iscoroutinefunction(
            module.apply
        ):
            raise TypeError("it needs a plain `def apply(ctx)`; start async work with ctx.spawn")
        if not all(isinstance(service, Service) for service in inject):
            raise TypeError("`inject` is a list of service keys, such as `[FILES]`")
    except (Exception, SystemExit) as error:
        raise failure(row, error) from error
    file = getattr(module, "__file__", None)
    model: type[BaseModel] | None = getattr(module, "Config", None)
    if model is None:
        if row.configs:
            raise ConfigurationError(f"{row.configs[0][0]}: row '{row.id}' takes no config")
        return Plugin(module.apply, inject, {}, file)
    try:
        merged, config = _configure(row, model)
    except ConfigurationError:
        raise
    except Exception as error:  # the plugin's own `Config` is at fault
        raise failure(row, error) from error
    return Plugin(lambda ctx: module.apply(ctx, config), inject, merged, file)


def check_launch(home: Home, launch: Launch) -> None:
    """Find what would be wrong in every workspace, without mounting anything."""
    composition = compose(home, launch)
    for row in composition.rows.values():
        if not row.disabled:
            load(row, composition)


def failure(row: Row, error: BaseException) -> ConfigurationError:
    """Names the row, the cause, and the line of a plugin file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == row.name]
    cause = error if isinstance(error, ConfigurationError) else f"{type(error).__name__}: {error}"
    where = f"{row.name}{lines[-1] if lines else ''}"
    return ConfigurationError(f"{row.layer}: row '{row.id}' ({where}) failed to load: {cause}")


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        from importlib.metadata import entry_points  # slow to import, and rarely needed

        for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=name):
            return importlib.import_module(entry_point.module)
        raise


def _run_file(path: Path, composition: Composition) -> ModuleType:
    if (source := composition.read(path)) is None:
        raise ConfigurationError("no such file")
    name = "turngate_plugin_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            # As text: a `coding` comment could make it run something other than what was shown.
            exec(compile(source.decode("utf-8-sig"), path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _configure(row: Row, model: type[BaseModel]) -> tuple[Json, BaseModel]:
    merged: Json = {}
    layer = row.layer
    try:
        for layer, config in row.configs:  # noqa: B007 - it names the file in the error
            check_keys(model, config)
            merged = merge(merged, config, additive_keys(model))
        if not merged and has_plain_defaults(model):
            return merged, model.model_construct()  # building its validator would slow every start
        return merged, model.model_validate(merged)
    except ValidationError as error:
        keys = {item["loc"][0] for item in error.errors() if item["loc"]}
        layer = ", ".join(name for name, config in row.configs if keys & config.keys()) or layer
        raise ConfigurationError(f"{layer}: row '{row.id}': {explain(error)}") from error
    except ValueError as error:
        raise ConfigurationError(f"{layer}: row '{row.id}': {error}") from error
