"""Keeps providers' keys out of child processes and out of the log."""

from collections.abc import Iterable, Mapping

from turngate.kernel.context import Context
from turngate.kernel.launch import SETUP
from turngate.llm.providers import PROVIDERS
from turngate_protocol.content import Block, TextBlock, text_of

# Hidden even where the provider's row is disabled.
USUAL_VARIABLES = {
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY", "DEEPSEEK_API_KEY"),
    *("GEMINI_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "TURNGATE_API_KEY"),
}
_MIN_KEY_LENGTH = 8  # a placeholder such as "ollama" or "none" is an ordinary word


def key_variables(ctx: Context) -> set[str]:
    providers = ctx.items(PROVIDERS)
    return USUAL_VARIABLES | {each.key_variable for each in providers if each.key_variable}


def child_environment(ctx: Context) -> dict[str, str]:
    """The client's environment without its keys: what every child process gets."""
    hidden = key_variables(ctx)
    return {name: value for name, value in ctx.get(SETUP).launch.env.items() if name not in hidden}


def redact(ctx: Context, text: str) -> str:
    return mask(text, ctx.get(SETUP).launch.env, key_variables(ctx))


def redact_blocks(ctx: Context, content: list[Block]) -> list[Block]:
    said = text_of(content)
    if redact(ctx, said) == said:
        return content
    return [
        block.replace(text=redact(ctx, block.text)) if isinstance(block, TextBlock) else block
        for block in content
    ]


def redact_piece(ctx: Context, text: str) -> tuple[str, str]:
    """For a stream: what is safe to show, and the end that the next piece may make a key of."""
    env, variables = ctx.get(SETUP).launch.env, key_variables(ctx)
    text = mask(text, env, variables)
    starts = (key[:size] for key in _keys(env, variables) for size in range(1, len(key)))
    held = max(filter(text.endswith, starts), key=len, default="")
    return text.removesuffix(held), held


def overwritten_key(ctx: Context, old_text: str, new_text: str) -> str | None:
    """The variable whose key the new text replaces with the mask that the model was shown."""
    for key, name in _keys(ctx.get(SETUP).launch.env, key_variables(ctx)).items():
        if key in old_text and new_text.count(f"[{name}]") > old_text.count(f"[{name}]"):
            return name
    return None


def mask(text: str, env: Mapping[str, str], variables: Iterable[str]) -> str:
    for key, name in _keys(env, variables).items():
        text = text.replace(key, f"[{name}]")
    return text


def _keys(env: Mapping[str, str], variables: Iterable[str]) -> dict[str, str]:
    found = ((env[name].strip(), name) for name in variables if name in env)
    return {key: name for key, name in found if len(key) >= _MIN_KEY_LENGTH}
