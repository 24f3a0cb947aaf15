"""Drives mcprig's client through one scenario of the official conformance suite."""

import asyncio
import json
import os
import sys

import aiohttp
from yarl import URL

from mcprig.core.catalog import ListKind
from mcprig.core.protocol import era_of
from mcprig.core.target import Endpoint
from mcprig.schemas.examples import example_for
from mcprig.schemas.validate import Schema
from mcprig.wire.answers import ClientAnswers
from mcprig.wire.errors import result_of
from mcprig.wire.oauth.login import ClientRegistration, InteractiveLogin
from mcprig.wire.opening import OpenOptions, connect

ANSWERS = ClientAnswers(
    roots={"roots": []},
    sampling={"role": "assistant", "content": {"type": "text", "text": "Hi."}, "model": "none"},
    elicitation={"action": "accept", "content": {}},
)


async def consent(url):
    """In place of a person and a browser."""
    async with aiohttp.ClientSession() as session, session.get(url, allow_redirects=False) as response:
        return URL(response.headers["Location"]).query


async def main(url):
    """The same for every scenario: use all that the server lists, and make any calls that it dictates."""
    approach = OpenOptions(era=era_of(os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]))
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    dictated = context.get("toolCalls")
    registration = ClientRegistration(
        redirect_uri="http://127.0.0.1:3000/callback",
        client_id=context.get("client_id"),
        client_secret=context.get("client_secret"),
        metadata_url="https://conformance-test.local/client-metadata.json",
    )
    auth = InteractiveLogin(Endpoint(url=url), registration, consent)
    async with await connect(Endpoint(url=url), approach, answers=ANSWERS, auth=auth) as client:
        declares = client.identity.declares
        tools = await client.list_all(ListKind.TOOLS) if declares("tools") else []
        made_up = [
            {"name": tool["name"], "arguments": example_for(Schema(tool["inputSchema"]))} for tool in tools
        ]
        for call in dictated or made_up:
            if call["arguments"] is not None:
                if client.peer.is_modern_http and not client.catalog.has_listed(ListKind.TOOLS):
                    await client.listing(ListKind.TOOLS)  # its schema says which arguments go into headers
                params = {"name": call["name"], "arguments": call["arguments"]}
                result_of(await client.exchange("tools/call", params))
        for resource in await client.list_all(ListKind.RESOURCES) if declares("resources") else []:
            result_of(await client.exchange("resources/read", {"uri": resource["uri"]}))
        for prompt in await client.list_all(ListKind.PROMPTS) if declares("prompts") else []:
            result_of(await client.exchange("prompts/get", {"name": prompt["name"], "arguments": {}}))


asyncio.run(main(sys.argv[-1]))
