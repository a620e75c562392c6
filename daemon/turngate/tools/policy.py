"""What the pipeline and the tools ask of a policy. Its vetoes are ordinary `tools/guard`s."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from turngate.kernel.context import Service
from turngate.sessions.session import Session
from turngate.tools.invocation import Invocation
from turngate_protocol.messages import Preset
from turngate_protocol.payloads import Allow, Ask


class Policy(Protocol):
    def preset(self, session: Session) -> Preset: ...

    def default(self, invocation: Invocation) -> Allow | Ask:
        """The innermost layer of `tools/pre-execute`: the preset's question, and allow rules."""

    def propose_rule(self, invocation: Invocation) -> str | None:
        """The narrow rule that "always allow" would store, if there is a safe one."""

    def remember(self, session: Session, rule: str, scope: Literal["session", "workspace"]) -> None:
        """Store a rule that `propose_rule` made."""

    def hidden_files(self, session: Session) -> Callable[[Path], bool]:
        """A test for the files whose content a search must leave out."""


POLICY = Service[Policy]("policy")
