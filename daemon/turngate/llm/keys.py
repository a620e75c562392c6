"""Keeps providers' keys out of child processes and out of the log."""

from collections.abc import Iterable, Mapping

from turngate.kernel.context import Context
from turngate.kernel.launch import SETUP
from turngate.llm.providers import PROVIDERS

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


def mask(text: str, env: Mapping[str, str], variables: Iterable[str]) -> str:
    for name in variables:
        if len(key := env.get(name, "").strip()) >= _MIN_KEY_LENGTH:
            text = text.replace(key, f"[{name}]")
    return text
