"""Making, finding, reading and changing sessions."""

import contextlib
import dataclasses
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import orjson

from turngate.agent.agent import Agent
from turngate.kernel.tree import Tree
from turngate.llm.calls import session_model
from turngate.llm.providers import MODELS
from turngate.server.connection import Connection
from turngate.server.routes import handles, invalid_params
from turngate.sessions import catalog, forks, images, records, search
from turngate.sessions.catalog import Choices, Listing
from turngate.tools.policy import POLICY
from turngate_protocol import messages as m
from turngate_protocol import methods
from turngate_protocol.base import Json
from turngate_protocol.errors import ConfigurationError
from turngate_protocol.events import Title

MAX_PAGE_EVENTS = 10_000


@contextlib.contextmanager
def working_tree(client: Connection, listing: Listing) -> Iterator[Tree]:
    """The plugins with which this client would run a turn of that session."""
    patches = listing.choices.patch, listing.overlay
    with client.daemon.tree(client.launch, listing.workspace, *patches) as tree:
        tree.check()
        yield tree


async def find_listing(client: Connection, session_id: str) -> Listing:
    """Without taking the session's lock."""
    if agent := client.daemon.agents.loaded.get(session_id):
        return agent.session.listing
    return await client.daemon.store.database.run(catalog.find, session_id)


@handles(methods.SESSION_NEW)
async def new(client: Connection, params: m.NewSession) -> m.SessionInfo:
    workspace = Path(params.cwd).resolve()
    if not workspace.is_dir():
        raise invalid_params(f"cwd: {params.cwd} is not a folder")
    choices = Choices(model=params.model, patch=params.patch, unattended=params.unattended)
    listing = Listing(str(workspace), choices)
    with working_tree(client, listing) as tree:
        _check_model(tree, params.model)
        async with client.daemon.agents.create(listing) as agent:
            agent.use(tree)
            agent.session.permissions = params.permissions
            await client.attach(agent)
            agent.session.announce()
            return describe(client, agent)


@handles(methods.SESSION_ATTACH)
async def attach(client: Connection, params: m.AttachSession) -> m.SessionInfo:
    async with client.daemon.agents.open(params.session_id) as agent:
        await client.attach(agent, params.after_seq)
        await client.daemon.store.writer.settle()
        return describe(client, agent)


@handles(methods.SESSION_DETACH)
async def detach(client: Connection, params: m.SessionRef) -> m.Empty:
    await find_listing(client, params.session_id)
    client.keep_gates()
    client.detach(params.session_id)
    await client.daemon.agents.settled(params.session_id)  # so another process can have it now
    return m.Empty()


@handles(methods.SESSION_FORK)
async def fork(client: Connection, params: m.TurnRef) -> m.SessionInfo:
    store = client.daemon.store
    await store.writer.committed()
    copy = await store.database.run(forks.fork, params.session_id, params.turn)
    original = client.daemon.agents.loaded.get(params.session_id)
    async with client.daemon.agents.open(copy.id) as agent:
        agent.session.permissions = original.session.permissions if original else None
        await client.attach(agent)
        agent.session.announce()
        return describe(client, agent)


@handles(methods.SESSION_UPDATE)
async def update(client: Connection, params: m.UpdateSession) -> m.SessionInfo:
    async with client.daemon.agents.open(params.session_id) as agent:
        session, listing = agent.session, agent.session.listing
        overlay = listing.overlay if params.overlay is None else params.overlay
        if params.model or params.overlay:
            with working_tree(client, dataclasses.replace(listing, overlay=overlay)) as tree:
                _check_model(tree, params.model)
        listing.overlay = overlay
        changes = params.model_dump(include={"model", "unattended"}, exclude_none=True)
        listing.choices = listing.choices.replace(**changes)
        session.permissions = params.permissions or session.permissions
        if params.title is not None:
            session.append(Title(title=params.title))
        session.save()
        session.client_arrived()  # an approval may no longer have to wait
        await client.daemon.store.writer.committed()
        return describe(client, agent)


@handles(methods.SESSION_DELETE)
async def delete(client: Connection, params: m.SessionRef) -> m.Empty:
    await client.daemon.agents.delete(params.session_id)
    return m.Empty()


@handles(methods.SESSION_LIST)
async def list_sessions(client: Connection, params: m.ListSessions) -> m.SessionPage:
    cwd = params.cwd and str(Path(params.cwd).resolve())
    await client.daemon.store.writer.settle()
    listings, cursor = await client.daemon.store.database.run(
        search.list_sessions, cwd, params.query, params.cursor, params.limit
    )
    loaded = client.daemon.agents.loaded
    rows = [
        listing.to_row(loaded[listing.id].session.status if listing.id in loaded else "idle")
        for listing in listings
    ]
    return m.SessionPage(sessions=rows, cursor=cursor)


@handles(methods.SESSION_EVENTS)
async def events(client: Connection, params: m.ReadEvents) -> Json:
    def read(db: sqlite3.Connection) -> Json:
        key, limit = catalog.find(db, params.session_id).key, min(params.limit, MAX_PAGE_EVENTS)
        page, more = records.page(db, key, params.after_seq, params.before_seq, limit)
        return {"events": [orjson.Fragment(record.encode()) for record in page], "more": more}

    await client.daemon.store.writer.settle()
    return await client.daemon.store.database.run(read)


@handles(methods.SESSION_IMAGE)
async def image(client: Connection, params: m.ReadImage) -> m.ImageData:
    listing = await find_listing(client, params.session_id)
    data = await client.daemon.store.database.run(images.read, listing.key, params.hash)
    if data is None:
        raise invalid_params("hash: the session has no such image")
    return m.ImageData(data=data)


def _check_model(tree: Tree, name: str | None) -> None:
    if name and (models := tree.ctx.find(MODELS)):
        models.resolve(name)


def describe(client: Connection, agent: Agent) -> m.SessionInfo:
    """A bad configuration stops turns, but not a look at the session."""
    session = agent.session
    model, notices = None, []
    try:
        if session.tree is None:
            with working_tree(client, session.listing) as tree:
                agent.use(tree)
        assert session.tree
        notices += session.tree.composition.notices
        config = session_model(session)
        model = f"{config.provider}/{config.model}"
        if not session.listing.choices.model and (notice := session.get(MODELS).notice()):
            notices.append(notice)
    except ConfigurationError as error:
        notices.append(str(error))
    policy = session.find(POLICY)
    return m.SessionInfo(
        **vars(session.listing.to_row(session.status)),
        last_seq=session.published_seq,
        model=model,
        permissions=policy.preset(session) if policy else None,
        notices=notices,
    )
