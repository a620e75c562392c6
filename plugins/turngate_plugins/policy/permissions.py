"""Presets, rules and protected paths. All of it judges a call's plan."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Iterator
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
from turngate_plugins.policy.programs import Words, safe_prefix
from turngate_plugins.policy.protected import Protected
from turngate_plugins.policy.remembered import Remembered
from turngate_plugins.policy.rules import Rule, parse_rule
from turngate_plugins.policy.sandbox import CONFINED_PRESETS, SANDBOX
from turngate_plugins.policy.shell import analyse
from turngate_plugins.policy.words import is_literal

if TYPE_CHECKING:
    from turngate_plugins.policy.survey import Restrictions

MAX_PATH = 4096
MAX_PROPOSED_RULE = 500

# One thing that a call would do: ("read", path), ("edit", path), ("bash", text) or ("tool", name).
Effect = tuple[str, Path | str]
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
        effects = list(_effects_by_every_name(invocation, self._user_folder))
        for rule in self._deny:
            if self._catches(rule, invocation, effects):
                return Deny(f"the rule {rule.text} denies this call.")
        for rule in self._ask:
            if self._catches(rule, invocation, effects):
                return Ask(f"The rule {rule.text} asks about this call.")
        session = invocation.session
        effects = [e for e in effects if not (e[0] == "read" and _is_own_output(session, e[1]))]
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
        effects = list(_preset_questions(invocation, self.preset(invocation.session)))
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
        if isinstance(target, Path):
            workspace = invocation.session.workspace
            if self._user_folder.is_relative_to(target) or workspace.is_relative_to(target):
                return None
            inside = target.is_relative_to(workspace)
            path = f"./{target.relative_to(workspace)}" if inside else str(target)
            return f"{kind}({glob.escape(path)})"
        if kind == "tool":
            exact = re.fullmatch(r"[\w.-]+", target) and parse_rule(target).kind is None
            return target if exact else None
        if not analyse(target).is_plain:
            return None
        rules = self._allow_rules(invocation)
        if not (unmatched := self._unmatched(rules, invocation.session, target)):
            return None
        words = unmatched[0]
        if prefix := safe_prefix(words):
            return f"bash({shlex.join(prefix)} *)"
        exact_command = is_literal(text := shlex.join(words)) and not re.search(
            r"\*|(?<!\w)~", text
        )
        return f"bash({text})" if exact_command else None

    def remember(self, session: Session, rule: str, scope: Literal["session", "workspace"]) -> None:
        self._remembered.add(session, rule, scope)

    def hidden_files(self, session: Session) -> Callable[[Path], bool]:
        rules = [rule for rule in (*self._deny, *self._ask) if rule.kind == "read"]
        tests = [self._path_test(rule, session, restricts=True) for rule in rules]
        if self.preset(session) != "full-access":
            tests.append(lambda p: self._protected.is_secret(p) and not _is_own_output(session, p))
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
        if "CDPATH" not in self._setup.launch.env and _begins_with_harmless_cd(command, session):
            commands = commands[1:]
        return [words for words in commands if not any(each.allows(words) for each in patterns)]


def _names_exactly(rule: Rule, invocation: Invocation) -> bool:
    """A wildcard goes by the real name: a renamed tool may look like another server's."""
    shown, real = invocation.call.name, invocation.plan.identity
    return rule.names(real) or rule.name == shown.lower() if real else rule.names(shown)


def _is_own_output(session: Session, path: Path | str) -> bool:
    """A large result of this session's, which the model was already allowed to get."""
    return f"{path}/".startswith(f"{session.output_folder}/")


def _begins_with_harmless_cd(command: str, session: Session) -> bool:
    """`cd sub && pytest` does no more than `pytest sub`.

    That does not hold for `rm a` or `./run`, nor for git, which obeys the folder's own settings.
    """
    commands = analyse(command).commands
    if not re.match(r"\s*cd ", command) or len(commands) < 2 or len(commands[0]) != 2:
        return False
    folder = commands[0][1]
    return (
        bool(re.fullmatch(r"[\w./][\w./@+ -]*", folder))
        and ".." not in folder
        and Path(os.path.realpath(session.workspace / folder)).is_relative_to(session.workspace)
        and all(safe_prefix(words) and words[0] not in ("git", "cd") for words in commands[1:])
    )


def _preset_questions(invocation: Invocation, preset: Preset) -> Iterator[Effect]:
    if preset == "full-access":
        return
    plan, workspace = invocation.plan, invocation.session.workspace
    if plan.has_unknown_effects:
        yield "tool", invocation.call.name
    if plan.command is not None and not (plan.sandboxed and preset != "ask"):
        yield "bash", plan.command
    changed = plan.change.path if plan.change else None
    if changed and not (preset == "workspace-write" and changed.is_relative_to(workspace)):
        yield "edit", changed
    for path in plan.reads:
        if path != changed and not (
            path.is_relative_to(workspace) or _is_own_output(invocation.session, path)
        ):
            yield "read", path


def _effects_by_every_name(invocation: Invocation, user_folder: Path) -> Iterator[Effect]:
    """A restriction holds for a file's real path, and for the link by which the call names it."""
    plan = invocation.plan
    files = [("read", path) for path in plan.reads]
    if plan.change:
        files.append(("edit", plan.change.path))
        if plan.change.old_text is not None:
            files.append(("read", plan.change.path))  # an edit shows what was there
    if plan.command is not None:
        yield "bash", plan.command
    yield from files
    for value in invocation.call.arguments.values() if files else ():
        if isinstance(value, str) and 0 < len(value) < MAX_PATH and value.isprintable():
            given = f"{user_folder}{value[1:]}" if value.startswith("~/") else value
            given = os.path.join(invocation.session.workspace, given)
            name = Path(os.path.normpath(given))
            if all(name != path for _, path in files):
                real = Path(os.path.realpath(given))
                yield from ((kind, name) for kind, path in files if path == real)
