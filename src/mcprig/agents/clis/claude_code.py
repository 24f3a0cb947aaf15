"""Claude Code."""

import json

from mcprig.agents.clis.adapter import CliAdapter, CliContext, CliInvocation


def _invoke(setting: CliContext) -> CliInvocation:
    # Its npm package only picks the native program for the platform, which comes in a package of its own.
    native = sorted(
        setting.installed.glob("@anthropic-ai/claude-code-*/claude*"), key=lambda path: len(str(path))
    )
    script = [setting.node, f"{setting.modules}/@anthropic-ai/claude-code/cli.js"]
    program = (
        [f"{setting.modules}/{native[0].relative_to(setting.installed).as_posix()}"] if native else script
    )
    own_tools = [] if setting.has_own_tools else ["--tools", "ToolSearch" if setting.has_tool_search else ""]
    servers = {name: {"type": "http", "url": url} for name, url in setting.servers.items()}
    return CliInvocation(
        argv=[
            *program,
            *("-p", "--output-format", "stream-json", "--verbose", "--model", setting.model),
            *(
                "--mcp-config",
                f"{setting.home}/mcp.json",
                "--strict-mcp-config",
                "--permission-mode",
                "dontAsk",
            ),
            *("--allowedTools", ",".join(f"mcp__{name}" for name in servers), *own_tools),
            *((f"--append-system-prompt={setting.system}",) if setting.system else ()),
            *("--session-id" if setting.earlier is None else "--resume", setting.session),
        ],
        env={
            "ANTHROPIC_BASE_URL": setting.gateway,
            "ANTHROPIC_API_KEY": setting.key,
            "ENABLE_TOOL_SEARCH": str(setting.has_tool_search).lower(),  # unset means on
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(setting.max_tokens),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        },
        files={"mcp.json": json.dumps({"mcpServers": servers})},
    )


ADAPTER = CliAdapter(
    name="claude-code",
    package="@anthropic-ai/claude-code",
    version="2.1.358",
    oldest_node=(18, 0),
    apis=("messages",),
    revision=None,
    invoke=_invoke,
    can_search=True,
    questions=("AskUserQuestion",),
)
