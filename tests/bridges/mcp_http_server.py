"""The SDK's own server on loopback, behind a token. Takes PORT [PEM]; prints its port."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("http")


@server.tool(structured_output=False)
def big(size: int) -> str:
    return "y" * size


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(big, name="grown")
    await ctx.notify_tools_changed()
    return "grew"


inner = server.streamable_http_app()


async def app(scope, receive, send):
    if (
        scope["type"] == "http"
        and (b"authorization", b"Bearer open-sesame") not in scope["headers"]
    ):
        await send({"type": "http.response.start", "status": 401})
        await send({"type": "http.response.body"})
    else:
        await inner(scope, receive, send)


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print(listener.getsockname()[1], flush=True)
certificate = sys.argv[2] if sys.argv[2:] else None
uvicorn.Server(uvicorn.Config(app, log_level="error", ssl_certfile=certificate)).run([listener])
