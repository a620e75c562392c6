import asyncio
from dataclasses import dataclass, field

import pytest

from turngate.kernel.context import Context, Registry, Service, Slot
from turngate.kernel.dispatch import Dispatcher
from turngate.kernel.failures import HookFailure
from turngate_protocol.hooks import Bail, Emit, Parallel, Serial, Waterfall


@dataclass(eq=False)
class Scope:
    parent: object = None
    ctx: Context = field(default_factory=lambda: Context("scope", Registry()))


@pytest.fixture
def ctx():
    return Context("plugin", Registry())


def hooks(ctx, scope=None):
    return Dispatcher([ctx.registry], scope)


def broken(*_):
    raise ValueError("broken")


def test_emit_runs_in_order_and_survives_a_failure(ctx):
    hook, seen = Emit("e", int), []
    ctx.on(hook)(lambda n: seen.append(("a", n)))
    ctx.on(hook)(broken)
    ctx.on(hook)(lambda n: seen.append(("b", n)))
    ctx.on(hook, prepend=True)(lambda n: seen.append(("first", n)))
    hooks(ctx).emit(hook, 1)
    assert seen == [("first", 1), ("a", 1), ("b", 1)]


def test_parallel_listeners_overlap_and_fail_as_a_group(ctx):
    hook, barrier = Parallel("p", int, (int,)), asyncio.Barrier(2)

    async def meet(n):
        await barrier.wait()
        return n

    async def scenario():
        for handler in (meet, lambda n: n + 1, meet):
            ctx.on(hook)(handler)
        assert [verdict.answer for verdict in await hooks(ctx).parallel(hook, 1)] == [1, 2, 1]
        ctx.on(hook)(broken)
        ctx.on(hook)(lambda _: "not an int")
        with pytest.raises(ExceptionGroup) as group:
            await hooks(ctx).parallel(hook, 1)
        assert [type(error) for error in group.value.exceptions] == [HookFailure] * 2

    asyncio.run(scenario())


@pytest.mark.parametrize("mode", [Serial, Bail])
def test_the_first_decision_counts(ctx, mode):
    hook = mode("s", int, (str,))
    ctx.on(hook)(lambda _: None)
    ctx.on(hook, on_failure="skip")(broken)
    ctx.on(hook, name="second")(lambda _: "decided")
    ctx.on(hook)(broken)
    verdict = hooks(ctx).bail(hook, 1) if mode is Bail else asyncio.run(hooks(ctx).serial(hook, 1))
    assert (verdict.answer, verdict.by) == ("decided", "second")


def test_a_waterfall_is_an_onion(ctx):
    hook = Waterfall("w", int, (str,))

    def layer(name):
        async def handler(payload, next):
            return f"{name}({await next(payload)})"

        return handler

    async def default(_):
        return "core"

    ctx.on(hook)(layer("a"))
    ctx.on(hook)(layer("b"))
    ctx.on(hook, prepend=True)(layer("front"))
    verdict, _ = asyncio.run(hooks(ctx).waterfall(hook, 1, default))
    assert verdict.answer == "front(a(b(core)))"


def test_an_inner_failure_is_not_blamed_on_or_skipped_by_an_outer_layer(ctx):
    hook = Waterfall("w", int, (str,))
    ctx.on(hook, name="outer", on_failure="skip")(lambda payload, next: next(payload))
    ctx.on(hook, name="inner")(broken)
    with pytest.raises(HookFailure, match=r"'inner' \(w\) failed: ValueError: broken"):
        asyncio.run(hooks(ctx).waterfall(hook, 1, broken))


def test_unloading_undoes_every_effect_in_reverse(ctx):
    order, slot, service = [], Slot("slot"), Service("service")

    async def forever():
        try:
            await asyncio.Future()
        finally:
            order.append("task")

    async def scenario():
        ctx.defer(lambda: order.append("first"))
        ctx.spawn(forever())
        ctx.defer(broken)
        ctx.child().defer(lambda: order.append("child"))
        ctx.add(slot, 1)
        ctx.provide(service, 2)
        await asyncio.sleep(0)
        await ctx.unload()

    asyncio.run(scenario())
    assert order == ["child", "task", "first"]
    assert (ctx.items(slot), ctx.find(service)) == ([], None)


def test_a_scope_covers_its_children_and_takes_its_effects_along(ctx):
    slot, mine, other = Slot("slot"), Scope(), Scope()
    ctx.scoped(mine).add(slot, "scoped")
    seen = [hooks(ctx, scope).items(slot) for scope in (mine, Scope(mine), other)]
    assert seen == [["scoped"], ["scoped"], []]
    asyncio.run(mine.ctx.unload())
    assert ctx.items(slot) == []
