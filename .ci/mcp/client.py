"""Calls the examples with the official Python client, in both eras of the protocol.

Usage: client.py DIRECTORY_OF_EXAMPLES URL_OF_MCP_CONFORMANCE
"""

import asyncio
import sys
from pathlib import Path
from typing import Literal

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client import ClientRequestContext

Mode = Literal["legacy", "auto"]
REVISIONS: dict[Mode, str] = {"legacy": "2025-11-25", "auto": "2026-07-28"}
NEEDS_APPROVAL = "test_input_required_result_tampered_state"


def text(result: types.CallToolResult) -> str:
    block = result.content[0]
    assert isinstance(block, types.TextContent), block
    return block.text


async def check_notes(server: StdioServerParameters, mode: Mode) -> None:
    async with Client(server, mode=mode) as client:
        assert client.protocol_version == REVISIONS[mode], client.protocol_version
        recall, remember = (await client.list_tools()).tools
        assert (recall.name, remember.title) == ("recall", "Keep a note")
        assert recall.annotations and recall.annotations.read_only_hint

        assert text(await client.call_tool("remember", {"text": "café at 9"})) == "1"
        found = await client.call_tool("recall", {"words": "café"})
        assert text(found) == '["café at 9"]', found
        assert found.structured_content == (["café at 9"] if mode == "auto" else None)

        invalid = await client.call_tool("remember", {"text": 7})
        assert invalid.is_error and "/text must be a string" in text(invalid), invalid
        try:
            await client.call_tool("forget", {})
        except MCPError as error:
            assert "recall, remember" in str(error), error
        else:
            raise AssertionError("an unknown tool must be a protocol error")


async def check_fixtures(server: StdioServerParameters | str, mode: Mode) -> None:
    answers = [True, False]
    reports: list[float] = []

    async def person(
        context: ClientRequestContext, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        assert NEEDS_APPROVAL in params.message, params
        return types.ElicitResult(action="accept", content={"approve": answers.pop(0)})

    async def listen(progress: float, total: float | None, message: str | None) -> None:
        reports.append(progress)

    async with Client(server, mode=mode, elicitation_callback=person) as client:
        assert client.protocol_version == REVISIONS[mode], client.protocol_version
        await client.list_tools()
        image = await client.call_tool("test_image_content")
        assert [block.type for block in image.content] == ["image"], image
        await client.call_tool("test_tool_with_progress", progress_callback=listen)
        assert reports == [0, 50, 100], reports
        assert text(await client.call_tool(NEEDS_APPROVAL)) == "Approved."
        refused = await client.call_tool(NEEDS_APPROVAL)
        assert refused.is_error and "refused" in text(refused), refused


async def main(examples: Path, url: str) -> None:
    notes = StdioServerParameters(command=str(examples / "mcp_server"))
    fixtures = StdioServerParameters(command=str(examples / "mcp_conformance"))
    async with asyncio.timeout(120):
        for mode, revision in REVISIONS.items():
            await check_notes(notes, mode)
            await check_fixtures(fixtures, mode)
            await check_fixtures(url, mode)
            print(f"ok: the Python client, {revision}")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
