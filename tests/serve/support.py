"""`mcprig serve`, driven by the official SDK's client."""

import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from textwrap import dedent

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.published.install import offline
from tests.support import need

ADD = "export function add(a: number, b: number): number {\n  return a + b;\n}\n"
ADDS = "import { add } from './add';\ntest('adds', () => {\n  expect(add(2, 3)).toBe(5);\n});\n"


def file(name, content):
    return {"name": name, "content": dedent(content)}


class Served:
    def __init__(self, client):
        self.client = client

    async def __call__(self, name, /, **arguments):
        """The client holds the result against the outputSchema."""
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error, result.content[0].text
        self.summary, mirror = (block.text for block in result.content)
        assert json.loads(mirror) == result.structured_content
        self.size = len(json.dumps(result.model_dump(mode="json", by_alias=True, exclude_none=True)))
        return result.structured_content

    async def refusal(self, name, /, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error, result.content[0].text
        assert "mcprig itself failed" not in result.content[0].text, Path("serve.log").read_text()
        return result.content[0].text

    async def run(self, tests=ADDS, code=ADD, ending="ts", **more):
        test = "test_add.py" if ending == "py" else f"add.test.{ending}"
        return await self(
            "run-test", implementationFile=file(f"add.{ending}", code), testFile=file(test, tests), **more
        )

    async def edit(self, result, name, content, **more):
        return await self(
            "update-implementation",
            workspaceId=result["workspaceId"],
            implementationFile=file(name, content),
            **more,
        )

    async def change(self, result, *edits, files=None, **more):
        """Each edit is a file's name, the old text and the new. With no result, it is a new workspace."""
        return await self(
            "edit-files",
            workspaceId=result and result["workspaceId"],
            edits=[{"name": name, "oldText": old, "newText": new} for name, old, new in edits],
            files=[{"name": name, "content": content} for name, content in (files or {}).items()],
            **more,
        )

    async def files(self, result):
        workspace = await self.whole(await self("get-test-workspace", workspaceId=result["workspaceId"]))
        return {each["name"]: each["content"] for each in workspace["files"]}

    async def whole(self, result):
        text, page = "", {"nextOffset": 0}
        while "truncated" in result and "nextOffset" in page:
            page = await self("fetch_rest", id=result["truncated"]["id"], offset=page["nextOffset"])
            text += page["text"]
        return json.loads(text) if text else result

    async def add(self, result, name, content, **more):
        return await self(
            "add-test-file", workspaceId=result["workspaceId"], testFile=file(name, content), **more
        )


@asynccontextmanager
async def served(*flags, **env):
    need("npm")
    if sys.platform == "linux":
        offline()
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "mcprig", "serve", *flags], env=os.environ | env
    )
    with Path("serve.log").open("a") as log:
        async with Client(stdio_client(server, errlog=log)) as client:
            yield Served(client)


def statuses(result):
    return {test["name"]: test["status"] for test in result["tests"]}
