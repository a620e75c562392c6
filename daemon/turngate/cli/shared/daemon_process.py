"""The shared daemon's process, as `starter.py` runs it."""

import os
import sys

if __name__ == "__main__":
    if os.fork():
        os._exit(0)  # before the slow imports, since the starter waits for this

    from turngate.cli.startup import quick_imports

    with quick_imports():
        import asyncio
        import socket
        from pathlib import Path

        from turngate.cli.logfile import bounded_log
        from turngate.cli.shared.admission import Admission
        from turngate.kernel.launch import Home
        from turngate.server.shared import SharedDaemon

    descriptor, config, state, idle_seconds = sys.argv[1:]
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    home = Home(Path(config), Path(state), sockets=Path(listener.getsockname()).parent.resolve())

    async def serve() -> None:
        await SharedDaemon(home, listener, Admission(home), float(idle_seconds)).run()

    with bounded_log():
        asyncio.run(serve())
