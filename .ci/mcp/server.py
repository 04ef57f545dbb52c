"""A server written with the official Python SDK, for `tests/mcp/python.rs` to import.

It serves standard input and output or, given `--http`, a free port whose URL it prints.
"""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("python", log_level="CRITICAL")


@server.tool(name="maths.add")
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


@server.tool()
def picture() -> Image:
    return Image(data=b"pixels", format="png")


@server.tool()
def refuse() -> None:
    """Fail with a reason."""
    raise ToolError("the shop is shut")


@server.tool()
def die() -> None:
    """End the process without an answer."""
    os._exit(1)


def serve_http() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    if sys.argv[1:] == ["--http"]:
        serve_http()
    else:
        server.run()
