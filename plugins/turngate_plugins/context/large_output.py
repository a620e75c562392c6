"""Shows the model the two ends of a large result, and saves the rest where it can look."""

from pydantic import Field

from turngate.api import CALL_FINISHING, Context, Invocation, Settings, TextBlock, text_of
from turngate_plugins.tools.capture import CAPTURE_LIMIT, DEFAULT_LIMIT, SLACK, shorten

MAX_PAGE = 60_000  # a tool that reads files pages by itself, and a saved page would help nobody


class Config(Settings):
    max_characters: int = Field(default=DEFAULT_LIMIT, ge=200)
    max_saved_characters: int = Field(default=2_000_000, ge=1000, le=10_000_000)
    max_session_megabytes: int = Field(default=100, ge=1)
    keep_days: int = Field(default=7, ge=1)


def apply(ctx: Context, config: Config) -> None:
    ctx.provide(CAPTURE_LIMIT, config.max_saved_characters)
    pruned = False

    @ctx.on(CALL_FINISHING)
    def set_aside(invocation: Invocation) -> None:
        nonlocal pruned
        result, limit = invocation.result, config.max_characters
        if result is None or len(whole := text_of(result.content)) <= limit + SLACK:
            return
        if invocation.started and invocation.plan.reads and len(whole) <= MAX_PAGE:
            return
        from turngate_plugins.context import saved_output

        whole = invocation.redact(whole)  # first, or a cut could leave half a key
        folder = invocation.session.output_folder
        note = saved_output.save(
            folder,
            shorten(whole, config.max_saved_characters),
            room=config.max_session_megabytes * 1_000_000,
        )
        others = [block for block in result.content if not isinstance(block, TextBlock)]
        shown = TextBlock(text=shorten(whole, limit, note))
        invocation.result = result.replace(content=[shown, *others])
        if not pruned:
            pruned = True
            ctx.spawn(saved_output.remove_old(folder.parent, config.keep_days))
