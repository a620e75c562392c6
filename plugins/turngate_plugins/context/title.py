"""Names a session, with a side call to its model that the turn never waits for."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass

from pydantic import Field

from turngate.api import (
    SESSION_EVENT,
    SESSION_START,
    Chunk,
    ConfigurationError,
    Context,
    Event,
    HookFailure,
    Message,
    ModelError,
    ModelRequest,
    Session,
    Settings,
    TextDelta,
    call_model,
    redact,
    session_model,
    text,
    text_of,
)
from turngate_protocol.events import AssistantChunk, Title

MAX_PROMPT_LENGTH = 2000
MAX_TITLE_LENGTH = 80
MAX_TOKENS = 512  # room for a model that reasons first
INSTRUCTIONS = (
    "Write a title of at most six words for a coding session that begins with the user's message. "
    "Use the language of that message. Do not answer it. Reply with the title alone."
)

logger = logging.getLogger(__name__)


class Config(Settings):
    timeout_ms: int = Field(default=30_000, gt=0)


@dataclass
class Attempt:
    made: bool = False


class _Enough(Exception):
    """The title is there, and the model is still talking."""


def apply(ctx: Context, config: Config) -> None:
    @ctx.on(SESSION_START, subagents=False)
    def watch(session: Session) -> None:
        attempt = session.state(Attempt)
        if attempt.made or session.listing.choices.titled:
            return
        scoped = ctx.scoped(session)

        def start_once_streaming(event: Event) -> None:
            # Not sooner: a server with one slot must serve the turn first.
            if event.type == AssistantChunk.event_type:
                stop_listening()
                if not attempt.made:
                    attempt.made = True
                    scoped.spawn(_give_title(ctx, session, config))

        stop_listening = scoped.listen(SESSION_EVENT, start_once_streaming, subagents=False)


async def _give_title(ctx: Context, session: Session, config: Config) -> None:
    try:
        async with asyncio.timeout(config.timeout_ms / 1000):
            title = await _ask(session)
    except (ModelError, HookFailure, ConfigurationError, TimeoutError) as error:
        logger.info("No title for session %s: %s", session.id, redact(ctx, repr(error)))
        return
    if title and not session.listing.choices.titled:  # the user may have set one meanwhile
        session.append(Title(title=title))


async def _ask(session: Session) -> str:
    history = await session.load_history()
    prompts = (text_of(each.content).strip() for each in history.messages if each.source == "user")
    if not (prompt := next(filter(None, prompts), "")):
        return ""
    model = session_model(session)
    request = ModelRequest(
        provider=model.provider,
        model=model.model,
        max_tokens=min(model.max_tokens or MAX_TOKENS, MAX_TOKENS),
        purpose="title",
        system=INSTRUCTIONS,
        messages=[Message(content=text(prompt[:MAX_PROMPT_LENGTH]))],
    )
    said = ""

    def collect(chunk: Chunk) -> None:
        nonlocal said
        if isinstance(chunk, TextDelta):
            said = (said + chunk.text).lstrip()
            if "\n" in said or len(said) > MAX_TITLE_LENGTH:
                raise _Enough

    with contextlib.suppress(_Enough):
        await call_model(session, request, on_chunk=collect)
    line = " ".join(said.partition("\n")[0].split())
    return "".join(filter(str.isprintable, line)).strip(" \"'`*#")[:MAX_TITLE_LENGTH].rstrip()
