"""Hook scripts written for Claude Code. Each is one listener, named after its command."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from turngate.api import (
    GUARD,
    POLICY,
    POST_EXECUTE,
    PRE_EXECUTE,
    PRE_STEP,
    SESSION_START,
    TURN_STOPPING,
    Accept,
    Allow,
    Ask,
    Context,
    Continue,
    Decision,
    Deny,
    Enter,
    Fail,
    FinishedCall,
    Message,
    Next,
    PreStep,
    Reject,
    Session,
    ToolCall,
    TurnStopping,
    Withhold,
    current_invocation,
    current_session,
    current_turn,
    text,
    text_of,
)
from turngate_plugins.bridges.hook_config import Config
from turngate_plugins.bridges.hook_dialect import describe, tool_names, with_input
from turngate_plugins.bridges.hook_script import Output, Script
from turngate_protocol.events import UserMessage
from turngate_protocol.hooks import Hook


@dataclass
class Memory:
    started: set[str] = field(default_factory=set)  # the SessionStart commands that have run
    halts: dict[int, str] = field(default_factory=dict)  # why a script ended a turn, by number


def apply(ctx: Context, config: Config) -> None:
    scripts = [
        Script(ctx, event, group, command)
        for event, groups in config.hooks.items()
        for group in groups
        for command in group.hooks
    ]
    if any(script.event in ("SessionStart", "PreToolUse", "PostToolUse") for script in scripts):
        # These events cannot end a turn themselves, so `continue: false` takes effect here.
        name = f"{ctx.name}:continue-false"
        ctx.listen(PRE_STEP, _end_turn, name=name, when=_is_halted)
        ctx.listen(GUARD, lambda _: Deny(_halt_reason()), name=name, when=_is_halted)
    for script in scripts:
        hook, handler = _LISTENERS[script.event]
        is_gate = hook is PRE_EXECUTE
        ctx.listen(
            hook,
            partial(handler, script),
            name=script.name,
            on_failure=script.command.on_failure or ("block" if is_gate else "skip"),
            subagents=is_gate or hook is POST_EXECUTE,
            when=partial(_applies, script),
        )


def _applies(script: Script, payload: object) -> bool:
    if isinstance(payload, FinishedCall) and payload.result.is_error:
        return False
    return not isinstance(payload, ToolCall) or script.group.matches(*tool_names(payload))


async def _session_start(script: Script, session: Session) -> None:
    turn, started = current_turn(), session.state(Memory).started
    source = "startup" if turn.number == 1 else "resume"
    if script.command.command in started or not script.group.matches(source):
        return
    output = await script.run(source=source)
    started.add(script.command.command)
    if output.halts:
        _halt(script, output)
    elif context := script.clean(output.additional_context):
        # Not through the inbox, which is dropped when the first prompt is rejected.
        turn.log(UserMessage(content=text(context), source=script.name))


async def _prompt_submit(
    script: Script, step: PreStep, next: Next[PreStep, Enter | Reject]
) -> Enter | Reject:
    added = []
    for prompt in (message for message in step.messages if message.source == "user"):
        output = await script.run(prompt=text_of(prompt.content))
        if output.halts:
            return Reject(_stop_reason(script, output))
        if output.blocks:
            who = f"Hook '{script.name}' ({script.source})"
            return Reject(f"{who} blocked the prompt: {script.reason(output)}")
        if context := script.clean(output.additional_context):
            added.append(Message(content=text(context), source=script.name))
    return await next(step.replace(messages=[*step.messages, *added]) if added else step)


async def _pre_tool_use(script: Script, call: ToolCall, next: Next[ToolCall, Decision]) -> Decision:
    output = await script.run(**describe(call, current_session()))
    if context := script.clean(output.additional_context):
        current_turn().tell(context, source=script.name)
    if output.halts:
        return Deny(_halt(script, output))
    if output.blocks:
        return Deny(script.reason(output))
    if output.updated_input is not None:
        call = with_input(call, output.updated_input)

    inner = await next(call)  # whatever the script said, the handlers further in may object
    if output.permission_decision == "ask" and not isinstance(inner, Deny):
        also = inner.reason if isinstance(inner, Ask) else None
        return Ask(f"{script.reason(output)} {also or ''}".strip())
    if output.allows and isinstance(inner, Ask) and inner == _presets_answer(call):
        return Allow()
    return inner


def _presets_answer(call: ToolCall) -> Decision | None:
    """None unless the policy was reached, and with this very call."""
    invocation = current_invocation()
    policy = invocation.session.find(POLICY)
    if policy and invocation.is_prepared(call):
        return policy.default(invocation)
    return None


async def _post_tool_use(
    script: Script, call: FinishedCall, next: Next[FinishedCall, Accept | Withhold]
) -> Accept | Withhold:
    output = await script.run(**describe(call, current_session()))
    if output.halts:
        _halt(script, output)
    # The call has run, so a block is feedback beside its result.
    feedback = script.reason(output) if output.blocks else ""
    for message in filter(None, (feedback, script.clean(output.additional_context))):
        current_turn().tell(message, source=script.name)
    return await next(call)


async def _stop(script: Script, stopping: TurnStopping) -> Continue | Fail | None:
    output = await script.run(
        stop_hook_active=stopping.continuations > 0, last_assistant_message=stopping.text
    )
    if output.halts:
        return Fail(_stop_reason(script, output))
    return Continue(script.reason(output)) if output.blocks else None


def _stop_reason(script: Script, output: Output) -> str:
    return script.clean(output.stop_reason) or f"Hook '{script.name}' ended the turn."


def _halt(script: Script, output: Output) -> str:
    """End the user's turn, and its subagents', before their next call or step."""
    top, reason = current_session().top, _stop_reason(script, output)
    if top.turn:
        top.state(Memory).halts = {top.turn.number: reason}
    return reason


def _halt_reason() -> str:
    top = current_session().top
    return top.state(Memory).halts.get(top.turn.number, "") if top.turn else ""


def _is_halted(_: object) -> bool:
    return bool(_halt_reason())


def _end_turn(_step: PreStep, _next: object) -> Reject:
    return Reject(_halt_reason())


_LISTENERS: dict[str, tuple[Hook[Any, Any], Any]] = {
    "SessionStart": (SESSION_START, _session_start),
    "UserPromptSubmit": (PRE_STEP, _prompt_submit),
    "PreToolUse": (PRE_EXECUTE, _pre_tool_use),
    "PostToolUse": (POST_EXECUTE, _post_tool_use),
    "Stop": (TURN_STOPPING, _stop),
}
