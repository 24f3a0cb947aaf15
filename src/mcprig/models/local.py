"""Finds the model servers that run on this machine, where their providers usually listen."""

import asyncio

import aiohttp
import msgspec
from msgspec import Struct

from mcprig.models.providers import PROVIDERS

_TIMEOUT = aiohttp.ClientTimeout(total=2)


class LocalServer(Struct):
    provider: str
    base_url: str
    models: list[str]


class _ListedModel(Struct):
    id: str


class _ModelList(Struct):
    data: list[_ListedModel] | None  # Ollama gives null for none


async def find_local_servers() -> list[LocalServer]:
    urls = {name: each.usual_url for name, each in PROVIDERS.items() if each.key is None and each.usual_url}
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        found = await asyncio.gather(*(_ask(session, name, url) for name, url in urls.items()))
    return list(filter(None, found))


async def _ask(session: aiohttp.ClientSession, provider: str, base_url: str) -> LocalServer | None:
    try:
        async with session.get(f"{base_url.rstrip('/')}/models", allow_redirects=False) as response:
            listed = msgspec.json.decode(await response.read(), type=_ModelList)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        return None  # nothing listens there, or something else does
    return LocalServer(provider, base_url, [each.id for each in listed.data or ()])
