"""The `mcp` row. Without servers it adds nothing and imports nothing more."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from turngate.api import TURN_STARTING, Context, Settings


class ServerConfig(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # `PORT: 8080`

    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str | None = None
    args: list[str] = []  # noqa: RUF012
    env: dict[str, str] = {}  # noqa: RUF012
    url: str | None = None
    headers: dict[str, str] = {}  # noqa: RUF012
    disabled: bool = False
    timeout_ms: int = Field(default=120_000, gt=0)
    start_timeout_ms: int = Field(default=60_000, gt=0)

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        is_stdio = bool(self.command or self.args or self.env or self.type == "stdio")
        is_http = bool(self.url or self.headers or self.type not in (None, "stdio"))
        if is_stdio == is_http or not (self.command or self.url):
            raise ValueError("give either `command` (with args, env) or `url` (with headers)")
        return self


class Config(Settings):
    servers: dict[str, ServerConfig] = {}  # noqa: RUF012
    wait_ms: int = Field(default=3000, ge=0)

    @field_validator("servers")
    @classmethod
    def _check_names(cls, servers: dict[str, ServerConfig]) -> dict[str, ServerConfig]:
        for name in servers:
            if not name or "__" in f"{name}_":  # a rule for one server would cover another
                raise ValueError(f"the name {name!r} is empty, holds '__' or ends in '_'")
        return servers


def apply(ctx: Context, config: Config) -> None:
    if enabled := {name: each for name, each in config.servers.items() if not each.disabled}:
        from turngate_plugins.bridges.mcp.servers import Servers

        ctx.listen(TURN_STARTING, Servers(ctx, enabled, config.wait_ms / 1000).prepare)
