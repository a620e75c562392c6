"""Makes a turn's bounds configurable."""

from turngate.api import LIMITS, Context, Limits

Config = Limits


def apply(ctx: Context, config: Limits) -> None:
    ctx.provide(LIMITS, config)
