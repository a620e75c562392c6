"""Decides when the older part of a history gives way to a summary."""

from dataclasses import dataclass

from pydantic import Field

from turngate.api import (
    COMPACTOR,
    MODELS,
    REQUEST_ERROR,
    REQUEST_STARTING,
    Context,
    Fail,
    HookFailure,
    ModelError,
    Next,
    NextRequest,
    Notice,
    RequestConfig,
    RequestError,
    Retry,
    Session,
    Settings,
    Turn,
    current_session,
    redact,
    session_model,
)
from turngate_plugins.context import tokens

MAX_KEPT_TOKENS = 20_000
MAX_OVERFLOWS = 2  # in one step


class Config(Settings):
    auto: bool = True
    threshold: float = Field(default=0.8, ge=0.3, le=1)


@dataclass
class Progress:
    """Of a session's latest request."""

    config: RequestConfig | None = None
    step: tuple[int, int] = (0, 0)
    overflows: int = 0
    failed_at: tuple[int, int] = (0, 0)  # the turn and the fill at which a summary last failed


class Compactor:
    def __init__(self, ctx: Context, config: Config) -> None:
        self._ctx, self._threshold = ctx, config.threshold

    async def compact(self, session: Session, instructions: str | None) -> bool:
        from turngate_plugins.context.summary import replace_with_summary

        messages = (await session.load_history()).messages
        if all(message.source == "compaction" for message in messages):
            return False
        model = session_model(session)
        await replace_with_summary(self._ctx, session, model, len(messages), instructions)
        return True

    async def near_window(self, request: NextRequest) -> None:
        turn, session = request.turn, request.turn.session
        progress = session.state(Progress)
        progress.config = request.config
        window = session.get(MODELS).context_window(request.config)
        fill = session.state(tokens.Gauge).read(session)
        if fill < window * self._threshold:
            return
        failed_turn, failed_fill = progress.failed_at
        if failed_turn == turn.number and failed_fill <= fill < failed_fill + window // 20:
            return  # or a model that cannot summarize would be asked at every step
        keep = min(int(window * self._threshold / 4), MAX_KEPT_TOKENS)
        try:
            await self._shorten(turn, request.config, keep, least=window // 10)
        except (ModelError, HookFailure) as error:
            progress.failed_at = turn.number, fill
            turn.log(Notice(message=redact(self._ctx, f"The session was not compacted. {error}")))

    async def on_overflow(
        self, error: RequestError, next: Next[RequestError, Retry | Fail]
    ) -> Retry | Fail:
        session = current_session()
        turn, progress = session.turn, session.state(Progress)
        if error.failure.kind != "overflow" or not turn or not progress.config:
            return await next(error)
        if progress.step != (turn.number, turn.step):
            progress.step, progress.overflows = (turn.number, turn.step), 0
        progress.overflows += 1
        if progress.overflows > MAX_OVERFLOWS:
            return await next(error)
        # The window is smaller than we thought, so only the history's own size is a guide.
        keep = min(tokens.of_messages(session.history.messages) // 5, MAX_KEPT_TOKENS)
        try:
            if await self._shorten(turn, progress.config, keep if progress.overflows == 1 else 0):
                return Retry()
        except (ModelError, HookFailure) as failure:
            reason = f"{error.failure.message} The session was not compacted. {failure}"
            return Fail(redact(self._ctx, reason))
        return await next(error)

    async def _shorten(self, turn: Turn, model: RequestConfig, keep: int, least: int = 1) -> bool:
        """Keep about `keep` tokens, if that frees at least `least`."""
        from turngate_plugins.context.summary import find_cut, replace_with_summary

        messages = turn.session.history.messages
        cut = find_cut(messages, keep)
        if tokens.of_messages(m for m in messages[:cut] if m.source != "compaction") < least:
            return False
        turn.log(Notice(message="Summarizing the conversation to fit the model's window."))
        await replace_with_summary(self._ctx, turn.session, model, cut)
        return True


def apply(ctx: Context, config: Config) -> None:
    compactor = Compactor(ctx, config)
    ctx.provide(COMPACTOR, compactor)
    if config.auto:
        ctx.listen(REQUEST_STARTING, compactor.near_window)
        ctx.listen(REQUEST_ERROR, compactor.on_overflow, innermost=True)
