"""The bounds of a turn."""

from pydantic import Field

from turngate.kernel.context import Service
from turngate.kernel.settings import Settings


class Limits(Settings):
    max_steps: int = Field(default=1000, ge=1)
    max_continuations: int = Field(default=8, ge=0)


LIMITS = Service[Limits]("limits")
