"""A session's queue of turns. Each accepted turn gets exactly one end."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from turngate.agent.loop import run_turn
from turngate.agent.unheard import load_unheard, log_unheard
from turngate.kernel.dispatch import Dispatcher
from turngate.kernel.failures import failures_in
from turngate.kernel.tree import Tree, Trees
from turngate.llm.keys import redact, redact_blocks
from turngate.llm.providers import ModelError
from turngate.sessions.session import Session
from turngate.sessions.turn import SESSION_END, SESSION_START, TURN_ENDED, TURN_ENDING, Turn
from turngate_protocol.base import Json
from turngate_protocol.content import Block, Message, text_of
from turngate_protocol.errors import Code, TurngateError
from turngate_protocol.events import Notice, Reason, TurnEnd, TurnQueued, TurnStart, UserMessage
from turngate_protocol.hooks import Parallel
from turngate_protocol.messages import TurnResult

T = TypeVar("T")

MAX_QUEUED = 1000
CLOSING_SECONDS = 30  # for the handlers of `turn/ending` and `session/end`
ABORTED = Reason(kind="aborted", message="The turn was cancelled.")

logger = logging.getLogger(__name__)


class Agent:
    def __init__(self, session: Session, trees: Trees, on_idle: Callable[["Agent"], None]) -> None:
        self.session = session
        self.turns: deque[Turn] = deque()  # the first one is running
        self.holders: set[object] = set()
        self._trees = trees
        self._on_idle = on_idle
        self._started_on: Tree | None = None
        self._task: asyncio.Task[None] | None = None
        self._interruptible = self._accepts_input = self._reserved = False
        self._may_have_unheard = session.last_seq >= 0
        self._stop_reserved: Callable[[], object] | None = None

    @property
    def is_idle(self) -> bool:
        return not self.turns and not self._reserved

    def use(self, tree: Tree) -> None:
        self._trees.share(tree)
        if self.session.tree:
            self._trees.release(self.session.tree)
        self.session.use(tree)

    def submit(
        self,
        tree: Tree,
        content: list[Block],
        schema: Json | None = None,
        starter: object = None,
        tag: str | None = None,
    ) -> Turn:
        if self._reserved or len(self.turns) > MAX_QUEUED:
            raise TurngateError(Code.BUSY, "The session is busy, and cannot queue a turn now.")
        content = redact_blocks(tree.ctx, content)
        listing = self.session.listing
        listing.turns += 1
        listing.title = listing.title or " ".join(text_of(content)[:200].split())[:80]
        inbox = [Message(content=content)]
        turn = Turn(self.session, listing.turns, self._trees.share(tree), inbox, schema, starter)
        self.turns.append(turn)
        if len(self.turns) == 1:
            self._start(turn, tag)
        else:
            turn.log(TurnQueued(content=content, tag=tag))
        return turn

    def steer(self, content: list[Block], number: int | None) -> Turn:
        turn = self.session.turn
        if (
            not turn
            or not self._accepts_input
            or turn.cancelled
            or number not in (None, turn.number)
        ):
            which = "No turn is" if number is None else f"Turn {number} is not"
            raise TurngateError(Code.NO_SUCH_TURN, f"{which} running; use turn/start.")
        turn.tell(content, source="user")
        turn.wants_step = True
        return turn

    def inject(self, content: list[Block]) -> None:
        if self.session.turn:
            self.session.turn.tell(content, source="client")
        else:
            self.session.append(UserMessage(content=content, source="client"))

    def cancel(self, number: int | None = None) -> None:
        if number is None and self._stop_reserved:
            self._stop_reserved()
        for turn in [turn for turn in self.turns if number in (None, turn.number)]:
            if turn.cancelled:
                continue
            turn.cancelled = True
            if turn is self.session.turn:
                self._interrupt(turn)
            elif number is not None:  # it need not wait for those before it
                self.turns.remove(turn)
                self._end(turn, ABORTED)

    def _interrupt(self, turn: Turn) -> None:
        if self._task is asyncio.current_task():  # it would strike the next wait, even at the end
            asyncio.get_running_loop().call_soon(self._interrupt, turn)
        elif self._task and self._interruptible and turn is self.session.turn:
            self._task.cancel()

    @contextlib.contextmanager
    def reserved(self, on_cancel: Callable[[], object] | None = None) -> Iterator[None]:
        """For work that no turn may overlap, such as a rewind."""
        if not self.is_idle:
            raise TurngateError(Code.BUSY, "The session is busy. Wait for its turn, or cancel it.")
        self._reserved, self._stop_reserved = True, on_cancel
        try:
            yield
        finally:
            self._reserved, self._stop_reserved = False, None
            self._may_have_unheard = True  # another turn may be the last one now

    def _start(self, turn: Turn, tag: str | None = None) -> None:
        self.use(turn.tree)
        self.session.turn, self._accepts_input = turn, True
        turn.log(TurnStart(tag=tag))
        self.session.store.writer.after_commit(
            self.session.save
        )  # the request need not wait for it
        with self.session.as_current():
            self._task = asyncio.create_task(self._run(turn))

    async def _run(self, turn: Turn) -> None:
        try:
            await self._leave_tree(unless=turn.tree)
            self._interruptible = True
            turn.check_cancelled()
            await self.session.load_history()
            if self._may_have_unheard:
                unheard = await load_unheard(self.session)
                turn.inbox[:0] = unheard
            await self._enter_tree(turn)
            reason = await run_turn(turn)
        except (asyncio.CancelledError, Exception, SystemExit, BaseExceptionGroup) as error:
            reason = ABORTED if turn.cancelled else _reason_for(error, turn)
        self._interruptible = self._accepts_input = False
        await self._tell_plugins(self.session.hooks, TURN_ENDING, turn)

        self._may_have_unheard = log_unheard(turn)
        self.session.turn = None
        self._end(self.turns.popleft(), reason)
        while self.turns and self.turns[0].cancelled:
            self._end(self.turns.popleft(), ABORTED)
        if self.turns:
            self._start(self.turns[0])
        else:
            self.session.listing.settled = self.session.last_seq
            self.session.save()
            self._on_idle(self)

    def _end(self, turn: Turn, reason: Reason) -> None:
        result = TurnResult(
            turn=turn.number,
            reason=reason,
            text=turn.text,
            usage=turn.usage,
            denied=turn.denied,
            output=turn.output if reason.kind == "completed" else None,
        )
        self.session.append(TurnEnd(turn=turn.number, reason=reason, usage=turn.usage))
        turn.result.set_result(result)
        self.session.emit(TURN_ENDED, result)
        self._trees.release(turn.tree)

    async def _enter_tree(self, turn: Turn) -> None:
        if self._started_on is None:
            for notice in () if self.session.parent else turn.tree.composition.notices:
                turn.log(Notice(message=notice))
            await self.session.hooks.parallel(SESSION_START, self.session)
            self._started_on = self._trees.share(turn.tree)

    async def _leave_tree(self, unless: Tree | None = None) -> None:
        if (tree := self._started_on) and tree is not unless:
            self._started_on = None
            hooks = Dispatcher([tree.ctx.registry], self.session)
            await self._tell_plugins(hooks, SESSION_END, self.session)
            self._trees.release(tree)

    async def _tell_plugins(self, hooks: Dispatcher, hook: Parallel[T, None], payload: T) -> None:
        """What has happened can no longer be stopped, so a failure is only logged."""
        if hooks.entries(hook):
            with self.session.as_current(), contextlib.suppress(ExceptionGroup, TimeoutError):
                async with asyncio.timeout(CLOSING_SECONDS):
                    await hooks.parallel(hook, payload)

    async def close(self) -> None:
        self._reserved = True
        self.cancel()
        while self.turns:
            await asyncio.wait([self.turns[-1].result])
        await self._leave_tree()
        await self.session.close()
        if self.session.tree:
            self._trees.release(self.session.tree)


def _reason_for(error: BaseException, turn: Turn) -> Reason:
    failures = failures_in(error)
    message = "; ".join(map(str, failures)) or str(error)
    if not failures and not isinstance(error, ModelError | TurngateError):
        logger.error("Turn %d of session %s failed", turn.number, turn.session.id, exc_info=error)
        message = f"{type(error).__name__}: {error}"
    message = message.encode(errors="replace").decode()  # a file's name may not be UTF-8
    lost = any(failure.outcome == "lost" for failure in failures)
    reason = Reason(kind="blocked" if lost else "error", message=redact(turn.tree.ctx, message))
    turn.ending = reason if lost else turn.ending
    return reason
