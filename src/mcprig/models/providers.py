"""Resolves a model's name or entry into the settings that are needed to call it."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, structs, to_builtins

from mcprig.core.credentials import find_secrets
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.evals import ModelEntry, Price
from mcprig.core.jsonvalue import JsonObject, as_words, is_integer
from mcprig.core.secrets import learn_secret
from mcprig.core.templates import ENV, escaped, fill, references
from mcprig.models.script import ModelScript

SCRIPTED = "scripted"
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
_CLI_APIS = ("responses", "messages")
LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Provider(Struct, frozen=True):
    api: str
    base_url: str | None
    key: str | None = None  # the environment variable that holds the API key, if one is needed
    url_variable: str | None = None
    default_model: str | None = None
    priced_as: str | None = None
    other_apis: tuple[str, ...] = ()  # further APIs that an agent CLI may use

    @property
    def usual_url(self) -> str:
        return os.environ.get(self.url_variable or "") or self.base_url or ""


# Providers are detected in this order. docs/sources.md has where the default models were checked.
PROVIDERS = {
    "openai": Provider(
        "responses",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "gpt-5.4-mini",
        "openai",
        ("chat",),
    ),
    "anthropic": Provider(
        "messages",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "claude-haiku-4-5",
        "anthropic",
    ),
    "gemini": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        None,
        "gemini-3.5-flash-lite",
        "google",
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        None,
        "openai/gpt-5.4-mini",
        "openrouter",
        _CLI_APIS,
    ),
    "azure": Provider(
        "responses", None, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", None, "azure", ("chat",)
    ),
    "ollama": Provider("chat", "http://localhost:11434/v1", None, "OLLAMA_BASE_URL", other_apis=_CLI_APIS),
    "lmstudio": Provider("chat", "http://localhost:1234/v1", None, "LMSTUDIO_BASE_URL", other_apis=_CLI_APIS),
    "llamacpp": Provider(
        "chat", "http://localhost:8080/v1", None, "LLAMACPP_BASE_URL", "default", other_apis=_CLI_APIS
    ),
    SCRIPTED: Provider("chat", None, other_apis=_CLI_APIS),
}
KEY_VARIABLES = tuple(provider.key for provider in PROVIDERS.values() if provider.key)


class ModelAccess(Struct, frozen=True, kw_only=True):
    """The settings for calling a model. They include the key, so they are never planned or stored."""

    label: str
    provider: str = ""
    model: str = ""
    api: str = "chat"
    other_apis: tuple[str, ...] = _CLI_APIS
    base_url: str = ""
    api_key: str | None = None
    headers: dict[str, str] = {}
    max_tokens: int = 4096
    temperature: float | None = None
    timeout: float = 120.0
    retries: int = 3
    requests_per_minute: float | None = None
    concurrency: int | None = None
    price: Price | None = None
    priced_as: str | None = None
    extra: JsonObject = {}
    script: ModelScript | None = None
    setup_problem: str | None = None  # what is missing before the model can be used

    @property
    def apis(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.api, *self.other_apis)))


class ProviderSetup(Struct, frozen=True, kw_only=True):
    """A provider's address, key and default model, as they were entered in the pages."""

    provider: str
    model: str
    base_url: str | None = None
    key: str | None = None

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"

    def apply_to(self, entry: ModelEntry) -> ModelEntry:
        model, base_url, key = escaped([self.model, self.base_url, self.key])
        return structs.replace(entry, model=entry.model or model, base_url=base_url, api_key=key)

    def access(self) -> ModelAccess:
        return _access_for(self.label, self.apply_to(ModelEntry(provider=self.provider)))


SET_UP: dict[str, ProviderSetup] = {}  # by provider, for this process alone. The last one is the default


def detected_model() -> str | None:
    if SET_UP:
        return next(reversed(SET_UP.values())).label
    by_key = (
        f"{name}:{provider.default_model}"
        for name, provider in PROVIDERS.items()
        if provider.default_model and os.environ.get(provider.key or "")
    )
    return os.environ.get("MCPRIG_MODEL") or next(by_key, None)


def entry_named(name: str, known: Mapping[str, ModelEntry]) -> ModelEntry:
    """`name` is a key of `known`, or `provider:model`, or a provider alone for its default model."""
    provider, _, model = name.partition(":")
    if name in known or provider in PROVIDERS:
        return known.get(name) or ModelEntry(provider=provider, model=model or None)
    hint = did_you_mean(provider, [*known, *PROVIDERS]) or f" The providers are: {', '.join(PROVIDERS)}."
    raise UsageError(f"there is no model {name!r}. Write provider:model, or name one under `models`.{hint}")


def access_for(label: str, entry: ModelEntry | None, overrides: ModelEntry | None = None) -> ModelAccess:
    """If `entry` is None, returns a placeholder that says that no model is set up."""
    if entry is None:
        reason = f"no model is named, and none of {', '.join(KEY_VARIABLES[:4])} is set"
        return ModelAccess(label=label, setup_problem=reason)
    entry = structs.replace(
        entry, **{name: getattr(overrides, name) for name in to_builtins(overrides or {})}
    )
    if (setup := SET_UP.get(entry.provider)) and not (entry.base_url or entry.api_key):
        entry = setup.apply_to(entry)
    return _access_for(label, entry)


def _access_for(label: str, entry: ModelEntry) -> ModelAccess:
    if (provider := PROVIDERS.get(entry.provider)) is None:
        raise UsageError(f"there is no provider {entry.provider!r}.{did_you_mean(entry.provider, PROVIDERS)}")
    variables = [name.removeprefix(ENV) for _, name in references(to_builtins(entry))]
    unset = [name for name in variables if not os.environ.get(name)]
    entry = fill(entry, lambda name: os.environ.get(name.removeprefix(ENV), ""))
    if not (model := entry.model or provider.default_model) and not unset:
        raise UsageError(f"{entry.provider} has no default model. Write {entry.provider}:MODEL.")
    base_url = entry.base_url or provider.usual_url
    has_custom_url = bool(provider.base_url) and base_url.rstrip("/") != provider.base_url
    # The provider's own key goes only to the provider, or where its own variable points.
    has_own_key = bool(provider.key) and not (entry.base_url and has_custom_url)
    key = (entry.api_key or (os.environ.get(provider.key or "", "") if has_own_key else "")).strip()
    if has_own_key and not (key or entry.api_key or has_custom_url):
        unset.append(provider.key or "")
    if provider.url_variable and not (base_url or unset):
        unset.append(provider.url_variable)
    if entry.provider == "azure" and base_url and "/openai" not in base_url:
        base_url = f"{base_url.rstrip('/')}/openai/v1"
    headers = {name: as_words(value) for name, value in entry.headers.items()}
    for secret, name in ({key: "the model's key"} | find_secrets(headers.items(), [base_url])).items():
        learn_secret(secret, name)
    names = ("max_tokens", "temperature", "timeout", "retries", "requests_per_minute", "concurrency", "price")
    settings: dict[str, Any] = {"price": Price(input=0, output=0)} if provider.key is None else {}
    settings |= {name: getattr(entry, name) for name in names if getattr(entry, name) is not None}
    limits = [key for key in entry.extra if key in LIMIT_KEYS]  # the budget must know the limit
    if maximums := [entry.extra[key] for key in limits if is_integer(entry.extra[key])]:
        settings["max_tokens"] = max(maximums)
    settings["extra"] = {key: value for key, value in entry.extra.items() if key not in limits}
    is_deployment = "/openai/deployments/" in base_url  # Azure's older form of address
    prefers_chat = provider.api == "responses" and (is_deployment or (entry.base_url and has_custom_url))
    return ModelAccess(
        label=label,
        provider=entry.provider,
        model=model or "",
        api=entry.api or ("chat" if prefers_chat else provider.api),
        other_apis=() if entry.api else provider.other_apis,
        base_url=base_url,
        api_key=key or None,
        headers=headers,
        priced_as=provider.priced_as,
        setup_problem=f"the variable {unset[0]} is not set" if unset else None,
        **settings,
    )
