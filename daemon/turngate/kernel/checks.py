"""What plugins add to `turngate doctor`. Nothing else runs these."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from turngate.kernel.context import Slot


@dataclass(frozen=True)
class Finding:
    """A `warning` costs one feature. With anything `broken`, the doctor exits 1."""

    state: Literal["ok", "warning", "broken"]
    message: str
    mend: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], Awaitable[Finding]]


CHECKS = Slot[Check]("checks")
