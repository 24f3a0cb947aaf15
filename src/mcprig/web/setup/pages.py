"""Setting up models and variables. No key and no value is ever sent back to the browser."""

import os
import re

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from mcprig.actions.evals.try_model import try_model
from mcprig.actions.variables import referenced_variables
from mcprig.core.errors import UsageError
from mcprig.core.target import is_url
from mcprig.core.text import seconds
from mcprig.models.local import find_local_servers
from mcprig.models.providers import PROVIDERS, SCRIPTED, SET_UP, ProviderSetup, detected_model
from mcprig.web.routing import PageRequest, action, page, say, stay

_OFFERED = {name: provider for name, provider in PROVIDERS.items() if name != SCRIPTED}
_OF_MCPRIG_ITSELF = re.compile(r"MCPRIG_.*|PATH|HOME|TMPDIR|XDG_.*")


@page("/setup")
def setup_page(request: PageRequest) -> Response:
    state = request.state
    variables = referenced_variables()
    variables |= {name: [] for name in (*state.setup.variables, *state.variables) if name not in variables}
    has_value = {*os.environ, *state.variables}
    return request.render(
        "setup/setup.html",
        setup=state.setup,
        providers=_OFFERED,
        base_urls={name: provider.usual_url for name, provider in _OFFERED.items()},
        models=list(SET_UP.values()),
        from_environment={
            f"{name}:{provider.default_model or 'MODEL'}": provider.key
            for name, provider in _OFFERED.items()
            if os.environ.get(provider.key or "") and name not in SET_UP
        },
        default=detected_model(),
        variables=variables,
        environment=has_value & variables.keys(),
        unset=next((name for name in variables if name not in has_value), ""),
    )


@action("/setup/local")
async def look_for_local_models(request: PageRequest) -> Response:
    request.state.setup.local = await find_local_servers()
    return stay("")


@action("/setup/model")
async def save_model(request: PageRequest) -> Response:
    model = _model_in(request)
    await run_in_threadpool(request.state.setup.set_model, model, bool(request["remember"]))
    return say(f"{model.label} is set up, and is the default", "/setup")


@action("/setup/model/test")
async def test_model(request: PageRequest) -> Response:
    model = _model_in(request)
    request.announce(f"Asking {model.label}")
    return say(f"{model.label} answered in {seconds(await try_model(model))}. Save it to use it.")


@action("/setup/model/forget")
async def forget_model(request: PageRequest) -> Response:
    await run_in_threadpool(request.state.setup.forget_model, request["provider"])
    return stay("", "Forgotten")


def _model_in(request: PageRequest) -> ProviderSetup:
    name, base_url, key = request["provider"], request["base_url"] or None, request["key"] or None
    if (provider := _OFFERED.get(name)) is None:
        raise UsageError(f"the provider is one of {', '.join(_OFFERED)}")
    if not (model := request["model"] or provider.default_model):
        raise UsageError(f"{name} has no default model. Name one.")
    if "," in model:
        raise UsageError("name one model. A run's form takes others of the same provider.")
    if base_url and not is_url(base_url):
        raise UsageError("the base URL starts with http:// or https://")
    if not (base_url or provider.usual_url):
        raise UsageError(f"{name} needs a base URL")
    if key and not re.fullmatch(r"[!-~]+", key):
        raise UsageError("the key has a space or another character that no key has. Paste it again.")
    if (before := SET_UP.get(name)) and before.base_url == base_url:  # a key never follows to another address
        key = key or before.key
    setup = ProviderSetup(provider=name, model=model, base_url=base_url, key=key)
    if setup.access().setup_problem:
        raise UsageError(f"{name} needs a key")
    return setup


@action("/setup/variable")
async def set_variable(request: PageRequest) -> Response:
    name, value = request["name"], request["value"]
    if not re.fullmatch(r"[^\s=\0]+", name) or "\0" in value:
        raise UsageError("a variable's name has no space and no =")
    if _OF_MCPRIG_ITSELF.fullmatch(name):
        raise UsageError(f"mcprig itself uses {name}. Set it before you start mcprig ui.")
    await run_in_threadpool(request.state.setup.set_variable, name, value, bool(request["remember"]))
    request.state.variables.pop(name, None)
    return say(f"{name} is set", "/setup")


@action("/setup/variable/forget")
async def forget_variable(request: PageRequest) -> Response:
    await run_in_threadpool(request.state.setup.forget_variable, request["name"])
    request.state.variables.pop(request["name"], None)
    return stay("", "Forgotten")
