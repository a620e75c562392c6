"""Presets, rules and protected paths. All of it judges a call's plan."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import field_validator

from turngate.api import (
    GUARD,
    POLICY,
    SETUP,
    Additive,
    Allow,
    Ask,
    Context,
    Deny,
    Invocation,
    Preset,
    Session,
    Settings,
    Setup,
    ToolCall,
    current_invocation,
)
from turngate_plugins.policy import proposals
from turngate_plugins.policy.effects import (
    Effect,
    effects_by_every_name,
    is_own_output,
    preset_questions,
)
from turngate_plugins.policy.programs import Words
from turngate_plugins.policy.protected import Protected
from turngate_plugins.policy.remembered import Remembered
from turngate_plugins.policy.rules import Rule, parse_rule
from turngate_plugins.policy.sandbox import CONFINED_PRESETS, SANDBOX
from turngate_plugins.policy.shell import analyse

if TYPE_CHECKING:
    from turngate_plugins.policy.survey import Restrictions

MAX_PROPOSED_RULE = 500

_QUESTIONS = {
    "read": "reading outside the workspace",
    "edit": "changing this file",
    "bash": "running a command outside a sandbox",
    "tool": "using this tool",
}


class Config(Settings):
    preset: Preset = "ask"
    allow: Annotated[list[str], Additive] = []  # noqa: RUF012
    ask: Annotated[list[str], Additive] = []  # noqa: RUF012
    deny: Annotated[list[str], Additive] = []  # noqa: RUF012

    @field_validator("allow", "ask", "deny")
    @classmethod
    def _check_rules(cls, rules: list[str]) -> list[str]:
        return [parse_rule(rule).text for rule in rules]


def apply(ctx: Context, config: Config) -> None:
    permissions = Permissions(config, ctx.get(SETUP))
    ctx.provide(POLICY, permissions)

    @ctx.on(GUARD, name="permissions")
    def guard(_: ToolCall) -> Deny | Ask | None:
        return permissions.guard(current_invocation())


class Permissions:
    def __init__(self, config: Config, setup: Setup) -> None:
        self._preset, self._setup = config.preset, setup
        self._allow = [parse_rule(rule) for rule in config.allow]
        self._ask = [parse_rule(rule) for rule in config.ask]
        self._deny = [parse_rule(rule) for rule in config.deny]
        self._protected = Protected(setup)
        self._remembered = Remembered(setup.home.state)

    @cached_property
    def _user_folder(self) -> Path:
        import pwd

        return Path(
            self._setup.launch.env.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
        ).resolve()

    def preset(self, session: Session) -> Preset:
        return session.top.permissions or self._preset

    def guard(self, invocation: Invocation) -> Deny | Ask | None:
        plan, preset = invocation.plan, self.preset(invocation.session)
        if preset == "read-only" and (plan.change or plan.has_unknown_effects):
            return Deny("the read-only preset denies calls that may change things.")
        if preset == "full-access" and not (plan.change or self._deny or self._ask):
            return None
        effects = list(effects_by_every_name(invocation, self._user_folder))
        for rule in self._deny:
            if self._catches(rule, invocation, effects):
                return Deny(f"the rule {rule.text} denies this call.")
        for rule in self._ask:
            if self._catches(rule, invocation, effects):
                return Ask(f"The rule {rule.text} asks about this call.")
        session = invocation.session
        effects = [e for e in effects if not (e[0] == "read" and is_own_output(session, e[1]))]
        reason = self._doubt(plan.command) or self._protection(effects, preset)
        if preset == "read-only" and plan.command is not None and not plan.sandboxed:
            reason = reason or "Under read-only, only a person can allow an unconfined command."
        return Ask(reason) if reason else None

    def _catches(self, rule: Rule, invocation: Invocation, effects: list[Effect]) -> bool:
        targets = [target for kind, target in effects if kind == rule.kind]
        if not targets:
            return rule.names(invocation.call.name) or _names_exactly(rule, invocation)
        if rule.command:
            return any(map(rule.command.catches, analyse(str(targets[0])).commands))
        test = self._path_test(rule, invocation.session, restricts=True)
        return not rule.path or any(test(Path(target)) for target in targets)

    def _doubt(self, command: str | None) -> str | None:
        for rule in (*self._deny, *self._ask):
            if rule.command and command is not None:
                script = analyse(command)
                if script.hidden or any(map(rule.command.may_catch, script.commands)):
                    return f"This command could hide one that the rule {rule.text} covers."
        return None

    def _protection(self, effects: list[Effect], preset: Preset) -> str | None:
        for kind, path in effects:
            if not isinstance(path, Path):
                continue
            if kind == "edit" and self._protected.is_source(path):
                return f"{path} is part of this agent's own configuration."
            if preset == "full-access":
                continue
            if kind == "edit" and self._protected.controls_tools(path):
                return f"{path} is protected: it controls what git or Turngate runs."
            if kind == "read" and self._protected.is_secret(path):
                return f"{path} is protected: it may hold secrets."
        return None

    def default(self, invocation: Invocation) -> Allow | Ask:
        if effects := self._unsettled(invocation):
            preset = self.preset(invocation.session)
            kind, sandbox = effects[0][0], invocation.session.find(SANDBOX)
            reason = f"The {preset} preset asks before {_QUESTIONS[kind]}."
            if kind == "bash" and preset in CONFINED_PRESETS and sandbox and sandbox.problem:
                reason += f" There is no sandbox: {sandbox.problem}."
            return Ask(reason)
        return Allow()

    def _unsettled(self, invocation: Invocation, *extra: Rule) -> list[Effect]:
        """The effects that neither the preset nor an allow rule lets through."""
        effects = list(preset_questions(invocation, self.preset(invocation.session)))
        rules = [*self._allow_rules(invocation), *extra] if effects else []
        if any(_names_exactly(rule, invocation) for rule in rules):
            return []
        return [each for each in effects if not self._allows(rules, invocation.session, each)]

    def _allow_rules(self, invocation: Invocation) -> list[Rule]:
        """`glob(...)` allows only that tool, since its writer may not mean to allow reading."""
        rules = [*self._allow, *self._remembered.rules(invocation.session)]
        return [r for r in rules if r.kind in (None, r.name) or r.name == invocation.call.name]

    def _allows(self, rules: list[Rule], session: Session, effect: Effect) -> bool:
        kind, target = effect
        rules = [rule for rule in rules if rule.kind == kind]
        if isinstance(target, Path):
            return any(self._path_test(rule, session, restricts=False)(target) for rule in rules)
        if not rules or not all(rule.command for rule in rules):
            return bool(rules)
        return analyse(target).is_plain and not self._unmatched(rules, session, target)

    def _path_test(self, rule: Rule, session: Session, restricts: bool) -> Callable[[Path], bool]:
        if rule.path is None:
            return lambda _: True
        return rule.path.bind(session.workspace, self._user_folder, restricts)

    def propose_rule(self, invocation: Invocation) -> str | None:
        effects = self._unsettled(invocation)
        text = self._narrow_rule(invocation, effects[0]) if effects else None
        if not text or not text.isprintable() or len(text) > MAX_PROPOSED_RULE:
            return None
        try:
            return None if self._unsettled(invocation, parse_rule(text)) else text
        except ValueError:
            return None  # a name that the syntax of rules cannot express

    def _narrow_rule(self, invocation: Invocation, effect: Effect) -> str | None:
        kind, target = effect
        session = invocation.session
        if isinstance(target, Path):
            return proposals.rule_for_path(kind, target, session.workspace, self._user_folder)
        if kind == "tool":
            return proposals.rule_for_tool(target)
        if not analyse(target).is_plain:
            return None
        unmatched = self._unmatched(self._allow_rules(invocation), session, target)
        return proposals.rule_for_command(unmatched[0]) if unmatched else None

    def remember(self, session: Session, rule: str, scope: Literal["session", "workspace"]) -> None:
        self._remembered.add(session, rule, scope)

    def hidden_files(self, session: Session) -> Callable[[Path], bool]:
        rules = [rule for rule in (*self._deny, *self._ask) if rule.kind == "read"]
        tests = [self._path_test(rule, session, restricts=True) for rule in rules]
        if self.preset(session) != "full-access":
            tests.append(lambda p: self._protected.is_secret(p) and not is_own_output(session, p))
        return lambda path: any(test(path) for test in tests)

    def restrictions(self, session: Session) -> "Restrictions":
        """The path rules and secrets, for the sandbox."""
        from turngate_plugins.policy.survey import Restrictions

        rules = (*self._deny, *self._ask)
        edits = [self._path_test(r, session, restricts=True) for r in rules if r.kind == "edit"]
        places = [
            Path(base)
            for rule in rules
            if rule.path
            for base in rule.path.bases(session.workspace, self._user_folder, restricts=True)
        ]
        return Restrictions(
            self.hidden_files(session), lambda path: any(test(path) for test in edits), (*places,)
        )

    def _unmatched(self, rules: list[Rule], session: Session, command: str) -> list[Words]:
        patterns = [rule.command for rule in rules if rule.command]
        commands = analyse(command).commands
        if "CDPATH" not in self._setup.launch.env and proposals.begins_with_harmless_cd(
            command, session
        ):
            commands = commands[1:]
        return [words for words in commands if not any(each.allows(words) for each in patterns)]


def _names_exactly(rule: Rule, invocation: Invocation) -> bool:
    """A wildcard goes by the real name: a renamed tool may look like another server's."""
    shown, real = invocation.call.name, invocation.plan.identity
    return rule.names(real) or rule.name == shown.lower() if real else rule.names(shown)
