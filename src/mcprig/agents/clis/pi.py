"""Pi."""

import json

from mcprig.agents.clis.adapter import CliAdapter, CliContext, CliInvocation

_APIS = {"chat": "openai-completions", "responses": "openai-responses", "messages": "anthropic-messages"}


def _invoke(setting: CliContext) -> CliInvocation:
    provider = {
        "baseUrl": setting.gateway + ("" if setting.api == "messages" else "/v1"),
        "api": _APIS[setting.api],
        "apiKey": "$MCPRIG_KEY",
        "models": [{"id": setting.model, "maxTokens": setting.max_tokens}],
    }
    files = {
        "models": {"providers": {"mcprig": provider}},
        # By default it would hide the tools behind a tool that runs code.
        "mcp": {
            "mcpServers": {name: {"url": url, "exposure": "direct"} for name, url in setting.servers.items()}
        },
        "settings": {"cacheWarming": "off", "retry": {"enabled": False}},
    }
    return CliInvocation(
        argv=[
            *(setting.node, f"{setting.modules}/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
            *(
                "-p",
                "--mode",
                "json",
                "--model",
                f"mcprig/{setting.model}",
                "--no-context-files",
                "--no-skills",
            ),
            *("--session-id", setting.session, *(() if setting.has_own_tools else ("--no-builtin-tools",))),
            *(("--append-system-prompt", setting.system) if setting.system else ()),
        ],
        env={"MCPRIG_KEY": setting.key, "PI_OFFLINE": "1"},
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
