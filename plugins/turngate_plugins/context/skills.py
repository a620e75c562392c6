"""Skills: listed in the prompt by name and description, and loaded by the `skill` tool."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml

from turngate.api import (
    PROMPT,
    SETUP,
    TOOLS,
    TURN_STARTING,
    Context,
    Invocation,
    Plan,
    Section,
    Session,
    Tool,
    ToolError,
    ToolSpec,
    Turn,
    current_session,
    unknown,
)
from turngate_plugins.context.guidance import Guidance, folders_from_root, printable, tell_once
from turngate_protocol.base import Json

PLACES = (".turngate/skills", ".agents/skills", ".claude/skills")
MAX_SKILLS = 200
MAX_FRONT_MATTER = 8192
MAX_DESCRIPTION = 1024


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: str


def _fields(front_matter: str) -> object:
    try:
        return yaml.load(front_matter, yaml.BaseLoader)  # every value stays a string
    except yaml.YAMLError:
        # `description: Use when: ...` is not YAML, but it is what people write.
        plain = r"(?m)^(description:)[ \t]+(?=[^\s\"'|>])"
        return yaml.load(re.sub(plain, r"\1 >\n ", front_matter), yaml.BaseLoader)


@functools.lru_cache(maxsize=2 * MAX_SKILLS)
def parse(source: str, folder: str) -> Skill | str:
    """The skill, or what is wrong with it."""
    found = re.match(r"(?s)---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", source[:MAX_FRONT_MATTER])
    if not found:
        return f"it needs front matter between `---` lines, under {MAX_FRONT_MATTER:,} characters"
    try:
        fields = _fields(found[1].replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a page
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        return f"its front matter is not valid YAML ({getattr(error, 'problem', error)})"
    fields = fields if isinstance(fields, dict) else {}
    name, description = fields.get("name") or os.path.basename(folder), fields.get("description")
    if not isinstance(description, str) or not description.strip():
        return "its front matter needs a `description`"
    if not isinstance(name, str) or len(name) > 64:
        return "its `name` must be text of at most 64 characters"
    name, description = (printable(" ".join(each.split())) for each in (name, description))
    return Skill(name, description[:MAX_DESCRIPTION], source[found.end() :].strip(), folder)


class Skills:
    def __init__(self, ctx: Context) -> None:
        setup = ctx.get(SETUP)
        folders = folders_from_root(setup.workspace)
        self._places: list[tuple[str, Path | None]] = [  # of two with one name, the first wins
            *((f"{folder}/{place}", folders[0]) for folder in folders[::-1] for place in PLACES),
            (f"{setup.home.config}/skills", None),
        ]
        self._ctx, self._guidance = ctx, Guidance(ctx)
        self._found: dict[str, Skill] = {}
        self._withdraw_tool: Callable[[], object] | None = None

    def refresh(self, turn: Turn) -> None:
        self._found = self._find(turn.session)
        if self._found and not self._withdraw_tool:
            self._withdraw_tool = self._ctx.add(TOOLS, self._tool())
        elif self._withdraw_tool and not self._found:
            self._withdraw_tool()
            self._withdraw_tool = None

    def listing(self, _: Session) -> str | None:
        if not self._found:
            return None
        lines = [f"- {name}: {skill.description}" for name, skill in sorted(self._found.items())]
        return "\n".join(["When a task fits a skill, first load it with the `skill` tool:", *lines])

    def _find(self, session: Session) -> dict[str, Skill]:
        found: dict[str, Skill] = {}
        room = MAX_SKILLS
        for place, root in self._places:
            try:
                names = sorted(os.listdir(place)) if os.access(place, os.F_OK) else []
            except OSError as error:
                tell_once(session, f"{place} is left out: {error.strerror}.")
                continue
            if len(names) > room:
                tell_once(session, f"Skills of {place} are left out: the limit is {MAX_SKILLS}.")
            for folder in [f"{place}/{name}" for name in names[:room]]:
                room -= 1
                if source := self._guidance.read(session, f"{folder}/SKILL.md", root):
                    if isinstance(skill := parse(source, folder), Skill):
                        found.setdefault(skill.name, skill)
                    else:
                        tell_once(session, f"{folder}/SKILL.md is left out: {skill}.")
        return found

    def _tool(self) -> Tool:
        def check(given: Json) -> str:
            if not isinstance(name := given.get("name"), str):
                raise ToolError("invalid arguments for skill: `name` must be a string")
            return name

        async def prepare(name: str) -> Plan:
            if (skill := (found := self._find(current_session())).get(name)) is None:
                raise ToolError(unknown("skill", name[:100], found))

            async def run(_: Invocation) -> str:
                return f"The paths in this skill start at {skill.folder}.\n\n{skill.body}"

            return Plan(f"Load the skill {name}", run, harmless=True)

        properties = {"name": {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": ["name"]}
        spec = ToolSpec(name="skill", description="Load a listed skill.", input_schema=schema)
        return Tool(spec, check, prepare, overlaps=True)


def apply(ctx: Context) -> None:
    skills = Skills(ctx)
    ctx.listen(TURN_STARTING, skills.refresh)
    ctx.add(PROMPT, Section("skills", skills.listing))
