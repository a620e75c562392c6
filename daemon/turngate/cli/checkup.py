"""Tries what a turn in this directory would need, and says how to mend what fails."""

import argparse
import asyncio
import functools
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from turngate.agent.agents import Agents
from turngate.cli import secrets
from turngate.cli.launch import find_home, make_launch
from turngate.cli.logfile import SERVE_LOG, SHARED_LOG
from turngate.cli.terminal import DIM, GREEN, RED, YELLOW, Screen, literal
from turngate.kernel.checks import CHECKS, Check, Finding
from turngate.kernel.context import Registry
from turngate.kernel.launch import Home, Launch
from turngate.kernel.tree import Tree, Trees
from turngate.llm.calls import call_model
from turngate.llm.keys import key_variables
from turngate.llm.providers import MODELS, ModelError
from turngate.sessions.catalog import Choices, Listing
from turngate.sessions.database import Database, transaction
from turngate.sessions.session import Session
from turngate.sessions.store import Store
from turngate_protocol.content import Message, text
from turngate_protocol.errors import ConfigurationError, TurngateError
from turngate_protocol.payloads import Failure, ModelRequest

PATIENCE_SECONDS = 60  # a local model may have to load first
_COLOURS = {"ok": GREEN, "warning": YELLOW, "broken": RED}


async def report(args: argparse.Namespace) -> int:
    home, launch, screen = find_home(), make_launch(args), Screen(args.stdout)
    secrets.remember(launch.env)
    status = 0
    async for name, finding in _findings(home, launch):
        screen.write(f"{finding.state:8}", _COLOURS[finding.state], end="")
        words = " ".join(secrets.hide(f"{finding.message} {finding.mend}").split())
        screen.write(literal(f"{name:13} {words}"))
        status |= finding.state == "broken"
    for log in (home.state / SERVE_LOG, home.state / SHARED_LOG):
        if log.exists():
            screen.write(literal(f"log: {log}"), DIM)
    return status


async def _findings(home: Home, launch: Launch) -> AsyncIterator[tuple[str, Finding]]:
    trees, tree = Trees(home), None
    checks = [Check("store", functools.partial(_store, home))]
    try:
        tree = trees.hold(launch, launch.cwd)
        secrets.remember(launch.env, key_variables(tree.ctx))
        tree.check()
    except ConfigurationError as error:
        mend = "- Correct that, and run this again: the model and the plugins were not checked."
        yield "configuration", Finding("broken", str(error), mend)
    else:
        active = sum(mount.state == "active" for mount in tree.mounts)
        yield "configuration", Finding("ok", f"{active} plugins; `turngate config` shows them")
        for notice in tree.composition.notices:
            yield "configuration", Finding("warning", notice)
        model = Check("model", functools.partial(_model, trees, tree))
        checks = [model, *checks, *tree.ctx.items(CHECKS)]
    try:
        for check in checks:
            yield check.name, await _run(check)
    finally:
        if tree:
            trees.release(tree)
        await trees.close()


async def _run(check: Check) -> Finding:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await check.run()
    except TimeoutError:
        return Finding("broken", f"No answer in {PATIENCE_SECONDS} s.", "See whether it hangs.")
    except ConfigurationError as error:  # these say how to mend
        return Finding("broken", str(error))
    except Exception as error:
        mend = "- Mend or disable the plugin that raised this."
        return Finding("broken", f"{type(error).__name__}: {error}", mend)


async def _store(home: Home) -> Finding:
    def examine(db: sqlite3.Connection) -> str:
        with transaction(db):  # only a write shows that the file takes one
            db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}")
        return str(db.execute("PRAGMA quick_check(1)").fetchone()[0])

    database = Database(home.state)
    try:
        if (verdict := await database.run(examine)) != "ok":
            raise database.failure(verdict)
    except TurngateError as error:
        mend = "- Check the folder's owner and free space. If the file is damaged, move it away."
        return Finding("broken", str(error), mend)
    finally:
        database.close()
    return Finding("ok", str(database.path))


async def _model(trees: Trees, tree: Tree) -> Finding:
    """Providers work within a session. This one has a store of its own, and leaves no trace."""
    with tempfile.TemporaryDirectory(prefix="turngate-doctor-") as folder:
        store = Store(Path(folder))
        agents = Agents(store, trees, Registry())
        try:
            async with agents.create(Listing(str(tree.launch.cwd), Choices())) as agent:
                agent.use(tree)
                return await _ask(agent.session)
        finally:
            await agents.close()
            await store.close()


async def _ask(session: Session) -> Finding:
    models = session.get(MODELS)
    config = models.resolve(None)
    with session.as_current():
        endpoint = models.endpoint(config.provider)
    variable = endpoint.provider.key_variable
    where = f" at {endpoint.base_url.partition('?')[0]}" if endpoint.base_url else ""
    key = f"the key in {variable}" if endpoint.key else "no key"
    subject = f"{config.provider}/{config.model}{where}, with {key},"
    request = ModelRequest(
        provider=config.provider,
        model=config.model,
        max_tokens=16,
        purpose="title",  # as plugins see it: a side request, with no tools and no history
        system="Answer in one word.",
        messages=[Message(content=text("Say OK."))],
    )
    try:
        await call_model(session, request)
    except ModelError as error:
        return Finding("broken", f"{subject} fails: {error}", _mend(error.failure, variable))
    return Finding("ok", f"{subject} answers")


def _mend(failure: Failure, key_variable: str | None) -> str:
    if failure.status in (401, 403):
        return f"- Export a key that this server accepts as {key_variable or 'its variable'}."
    if failure.status is None:
        return "- Start the server, or correct its address with --base-url."
    if failure.kind == "transient":
        return "- The server is busy or failing: try again later."
    return "- Check the name in --model, the address in --base-url, and your account."
