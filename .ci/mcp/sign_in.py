"""Signs in with the official Python client, which knows only the server's URL, and calls a tool.

Usage: sign_in.py URL
"""

import asyncio
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth


async def main(url: str) -> None:
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        visits: list[asyncio.Task[httpx2.Response]] = []

        async def open_url(page: str) -> None:
            visits.append(asyncio.create_task(browser.get(page)))

        async with Client(url, auth=BrowserAuth("test", open_url=open_url)) as client:
            result = await client.call_tool("add", {"a": 1, "b": 2})
            assert not result.is_error, result
        assert len(await asyncio.gather(*visits)) == 1


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
