"""Asks a model one short question, to see whether it is set up."""

import asyncio

from msgspec import structs

from mcprig.actions.evals.adviser import describe_model_error
from mcprig.core.errors import UsageError
from mcprig.models.budget import Budget
from mcprig.models.chat import ChatRequest, ModelError, UserMessage
from mcprig.models.model import Model
from mcprig.models.provider_client import load_sdk
from mcprig.models.providers import ProviderSetup


async def try_model(setup: ProviderSetup) -> float:
    """Returns the seconds that its reply took."""
    access = structs.replace(setup.access(), retries=0, max_tokens=64)
    await asyncio.to_thread(load_sdk, access)
    model = Model(access, Budget())
    try:
        return (
            await model.complete(ChatRequest(system="", messages=[UserMessage("Say OK.")], tools=[]))
        ).seconds
    except ModelError as error:
        raise UsageError(describe_model_error(setup.label, error)) from None
    finally:
        await model.close()
