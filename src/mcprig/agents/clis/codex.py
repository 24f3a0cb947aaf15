"""OpenAI's Codex CLI."""

import json

from mcprig.agents.clis.adapter import CliAdapter, CliContext, CliInvocation


def _invoke(context: CliContext) -> CliInvocation:
    provider = {
        "name": "mcprig",
        "base_url": f"{context.gateway}/v1",
        "env_key": "MCPRIG_KEY",
        "wire_api": "responses",
    }
    config: dict[str, object] = {
        "model": context.model,
        "model_provider": "mcprig",
        "approval_policy": "never",
        "sandbox_mode": "read-only",
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        **{f"{name}.enabled": False for name in ("analytics", "feedback", "agents")},
        **{f"features.{name}": False for name in ("apps", "plugins", "goals")},
        **{f"features.{name}": False for name in ("shell_tool", "view_image") if not context.has_own_tools},
        **{f"model_providers.mcprig.{key}": value for key, value in provider.items()},
        **{f"model_providers.mcprig.{name}_max_retries": 0 for name in ("request", "stream")},
        **({"developer_instructions": context.system} if context.system else {}),
    }
    for name, url in context.servers.items():
        entry = {"url": url, "required": True, "default_tools_approval_mode": "approve"}
        config |= {f"mcp_servers.{name}.{key}": value for key, value in entry.items()}
    thread = next((line["thread_id"] for line in context.earlier or () if "thread_id" in line), None)
    script = f"{context.modules}/@openai/codex/bin/codex.js"
    options = ["--json", "--strict-config", "--skip-git-repo-check"]
    resume = ["resume", thread] if thread else []
    toml = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items())
    return CliInvocation(
        argv=[context.node, script, "exec", *options, *resume, "-"],
        env={"MCPRIG_KEY": context.key},
        files={".codex/config.toml": toml},
    )


ADAPTER = CliAdapter(
    name="codex",
    package="@openai/codex",
    version="0.177.3",
    oldest_node=(18, 0),
    apis=("responses",),
    revision="2025-06-18",
    invoke=_invoke,
    questions=("request_user_input",),
)
