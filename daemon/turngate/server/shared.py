"""The shared daemon's front door: it admits clients, and closes when nobody needs it."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import turngate
from turngate.kernel.launch import Home, Launch
from turngate.server import handshake
from turngate.server.daemon import Daemon
from turngate.server.transports import on_termination, serve_socket
from turngate.sessions.turn import TURN_ENDED
from turngate_protocol.framing import Framing

GREETING_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass
class Dismissal(Exception):
    """The client is to print this, and exit."""

    status: int
    stdout: str = ""
    stderr: str = ""


# From a client's arguments, directory and environment. It may raise `Dismissal`.
Admit = Callable[[list[str], Path, dict[str, str]], tuple[Launch, Framing]]


class SharedDaemon:
    def __init__(
        self, home: Home, listener: socket.socket, admit: Admit, idle_seconds: float
    ) -> None:
        self._daemon = Daemon(home, shared=True)
        self._listener, self._admit, self._idle_seconds = listener, admit, idle_seconds
        self._path: str = listener.getsockname()
        self._inode = os.stat(self._path).st_ino
        self._visits: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._umask = 0

    async def run(self) -> None:
        on_termination(self._stopping.set)
        self._daemon.root.listen(TURN_ENDED, self._restart_idle_clock, name="", subagents=True)
        self._restart_idle_clock()
        self._listener.setblocking(False)
        self._accept_again()
        await self._stopping.wait()
        self._close_door()
        await self._daemon.dismiss_clients()
        await asyncio.gather(*self._visits)
        await self._daemon.close()

    def _accept_again(self) -> None:
        if not self._stopping.is_set():
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        try:
            peer, _ = self._listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError as error:  # out of descriptors: the client waits in the queue
            logger.warning("Cannot take another client: %s", error)
            asyncio.get_running_loop().remove_reader(self._listener)
            asyncio.get_running_loop().call_later(1, self._accept_again)
            return
        peer.setblocking(False)
        visit = asyncio.create_task(self._visit(peer))
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)

    def _close_door(self) -> None:
        """A client that was not yet welcomed sees the socket close, and starts another daemon."""
        asyncio.get_running_loop().remove_reader(self._listener)
        with contextlib.suppress(OSError):
            if os.stat(self._path).st_ino == self._inode:  # a cleaner may have made room for one
                os.unlink(self._path)
        self._listener.close()

    def _restart_idle_clock(self, _: object = None) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        loop = asyncio.get_running_loop()
        self._idle_timer = loop.call_later(self._idle_seconds, self._stop_if_idle)

    def _stop_if_idle(self) -> None:
        if self._visits or self._daemon.agents.loaded:  # only a client or a turn keeps one loaded
            self._restart_idle_clock()
        else:
            self._stopping.set()

    async def _visit(self, peer: socket.socket) -> None:
        with peer:
            try:
                if handshake.is_own_user(peer):
                    await self._answer(peer, await _read_greeting(peer))
            except (ConnectionError, TimeoutError, EOFError):
                pass
            except Exception:
                logger.exception("A client's connection failed")

    async def _answer(self, peer: socket.socket, greeting: list[bytes]) -> None:
        if self._stopping.is_set():
            return
        verb, *fields = greeting
        try:
            if verb == handshake.STATUS:
                raise Dismissal(0, self._status())
            if verb == handshake.STOP:
                self._stopping.set()
                os.dup(peer.fileno())  # left open, so that the client sees this process end
                raise Dismissal(0)
            launch, framing = self._read_launch(fields)
        except Dismissal as why:
            texts = [text.replace("\0", "\\x00") for text in (why.stdout, why.stderr)]
            verdict = [text.encode(errors="replace") for text in (str(why.status), *texts)]
            await asyncio.get_running_loop().sock_sendall(peer, handshake.pack(verdict))
            return
        peer.send(handshake.pack(handshake.WELCOME))  # an empty buffer has room for it
        try:
            handed_over = socket.socket(fileno=peer.detach())  # its transport closes it
            await serve_socket(self._daemon, launch, framing, handed_over)
        finally:
            self._restart_idle_clock()

    def _read_launch(self, fields: list[bytes]) -> tuple[Launch, Framing]:
        umask, cwd, count, *rest = map(os.fsdecode, fields)
        argv, variables = rest[: int(count)], rest[int(count) :]
        env = {name: value for name, _, value in (each.partition("=") for each in variables)}
        # A process has only one, so no client's files are more open than it asked for.
        self._umask |= int(umask)
        os.umask(self._umask)
        return self._admit(argv, Path(cwd), env)

    def _status(self) -> str:
        sessions = [agent.session for agent in self._daemon.agents.loaded.values()]
        statuses = [session.status for session in sessions]
        facts = {
            "pid": os.getpid(),
            "version": turngate.__version__,
            "socket": self._path,
            "clients": len(self._daemon.connections),
            "sessions": len(sessions),
            "running": statuses.count("running"),
            "waiting": statuses.count("waiting"),
        }
        return "".join(f"{name}: {value}\n" for name, value in facts.items())


async def _read_greeting(peer: socket.socket) -> list[bytes]:
    async def read(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := await asyncio.get_running_loop().sock_recv(peer, count - len(data))):
                raise EOFError
            data += part
        return bytes(data)

    async with asyncio.timeout(GREETING_SECONDS):
        length = int.from_bytes(await read(handshake.LENGTH_BYTES))
        if length > handshake.MAX_GREETING_BYTES:
            raise EOFError
        return handshake.unpack(await read(length))
