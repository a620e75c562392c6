"""`${VAR}` and `${VAR:-default}` in a server's configuration."""

import re
from collections.abc import Mapping

from turngate_plugins.bridges.mcp.plugin import ServerConfig

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
_MIN_SECRET_LENGTH = 8


class Variables:
    """Remembers what it gave out, since a server's complaints may quote it."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._secrets: set[str] = set()

    def expand(self, config: ServerConfig) -> ServerConfig:
        env = {name: self._expand(value) for name, value in config.env.items()}
        headers = {name: self._expand(value).strip() for name, value in config.headers.items()}
        self._secrets.update(env.values(), headers.values())
        expanded = {
            "command": config.command and self._expand(config.command),
            "args": [self._expand(each) for each in config.args],
            "url": config.url and self._expand(config.url),
        }
        return config.model_copy(update={**expanded, "env": env, "headers": headers})

    def mask(self, text: str) -> str:
        for secret in sorted(map(str.strip, self._secrets), key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "***")
        return text

    def _expand(self, text: str) -> str:
        return _REFERENCE.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if value := self._env.get(name):
            self._secrets.add(value)
            return value
        if default is None and value is None:
            raise ValueError(f"the variable {name} is not set")
        return default or ""
