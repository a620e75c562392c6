"""Confines commands under `workspace-write` and `read-only`."""

from typing import TYPE_CHECKING

from turngate.api import CHECKS, POLICY, Check, Context, Finding, Service, Session

if TYPE_CHECKING:
    from turngate_plugins.policy.bubblewrap import Bubblewrap, Confinement

CONFINED_PRESETS = ("workspace-write", "read-only")


class Sandbox:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._bubblewrap: Bubblewrap | None = None
        self.problem: str | None = None  # why the last command could not be confined

    async def confinement(self, session: Session) -> "Confinement | None":
        """None if the preset wants no sandbox, or if none can be had."""
        policy = session.find(POLICY)
        if policy is None or policy.preset(session) not in CONFINED_PRESETS:
            return None
        from turngate_plugins.policy.bubblewrap import Bubblewrap

        self._bubblewrap = self._bubblewrap or Bubblewrap(self._ctx)
        self.problem = await self._bubblewrap.find_problem()
        if self.problem or policy.preset(session) not in CONFINED_PRESETS:  # it may have changed
            return None
        return self._bubblewrap.confine(session, policy)


SANDBOX = Service[Sandbox]("sandbox")


async def _check(ctx: Context) -> Finding:
    from turngate_plugins.policy.bubblewrap import Bubblewrap

    bubblewrap = Bubblewrap(ctx)
    if problem := await bubblewrap.find_problem():
        return Finding(
            "warning",
            f"There is none, so `workspace-write` asks before commands: {problem}.",
            "It needs Linux, a recent bubblewrap (`apt install bubblewrap`) that may make user "
            "namespaces, and a project's folder as the workspace.",
        )
    return Finding("ok", f"{bubblewrap.program} confines commands")


def apply(ctx: Context) -> None:
    ctx.add(CHECKS, Check("sandbox", lambda: _check(ctx)))
    ctx.provide(SANDBOX, Sandbox(ctx))
