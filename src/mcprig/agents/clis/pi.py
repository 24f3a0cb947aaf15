"""Pi."""

import json

from mcprig.agents.clis.adapter import CliAdapter, CliContext, CliInvocation

_APIS = {"chat": "openai-completions", "responses": "openai-responses", "messages": "anthropic-messages"}


def _invoke(context: CliContext) -> CliInvocation:
    provider = {
        "baseUrl": context.gateway + ("" if context.api == "messages" else "/v1"),
        "api": _APIS[context.api],
        "apiKey": "$MCPRIG_KEY",
        "models": [{"id": context.model, "maxTokens": context.max_tokens}],
    }
    # Without direct exposure, Pi would hide the tools behind a tool that runs code.
    servers = {name: {"url": url, "exposure": "direct"} for name, url in context.servers.items()}
    files = {
        "models": {"providers": {"mcprig": provider}},
        "mcp": {"mcpServers": servers},
        "settings": {"cacheWarming": "off", "retry": {"enabled": False}},
    }
    return CliInvocation(
        argv=[
            *(context.node, f"{context.modules}/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
            *("-p", "--mode", "json", "--model", f"mcprig/{context.model}"),
            *("--no-context-files", "--no-skills"),
            *("--session-id", context.session, *(() if context.has_own_tools else ("--no-builtin-tools",))),
            *(("--append-system-prompt", context.system) if context.system else ()),
        ],
        env={"MCPRIG_KEY": context.key, "PI_OFFLINE": "1"},
        files={f".pi/agent/{name}.json": json.dumps(content) for name, content in files.items()},
    )


ADAPTER = CliAdapter(
    name="pi",
    package="@earendil-works/pi-coding-agent",
    version="1.10.0",
    oldest_node=(22, 19),
    apis=tuple(_APIS),
    revision="2025-11-25",
    invoke=_invoke,
)
