"""Claude Code."""

import json

from mcprig.agents.clis.adapter import CliAdapter, CliContext, CliInvocation


def _invoke(context: CliContext) -> CliInvocation:
    # Its npm package only picks the native program for the platform, which comes in a package of its own.
    if natives := list(context.installed.glob("@anthropic-ai/claude-code-*/claude*")):
        native = min(natives, key=lambda path: len(str(path)))
        program = [f"{context.modules}/{native.relative_to(context.installed).as_posix()}"]
    else:
        program = [context.node, f"{context.modules}/@anthropic-ai/claude-code/cli.js"]
    own_tools = [] if context.has_own_tools else ["--tools", "ToolSearch" if context.has_tool_search else ""]
    servers = {name: {"type": "http", "url": url} for name, url in context.servers.items()}
    return CliInvocation(
        argv=[
            *program,
            *("-p", "--output-format", "stream-json", "--verbose", "--model", context.model),
            *("--mcp-config", f"{context.home}/mcp.json", "--strict-mcp-config"),
            *("--permission-mode", "dontAsk"),
            *("--allowedTools", ",".join(f"mcp__{name}" for name in servers), *own_tools),
            *((f"--append-system-prompt={context.system}",) if context.system else ()),
            *("--session-id" if context.earlier is None else "--resume", context.session),
        ],
        env={
            "ANTHROPIC_BASE_URL": context.gateway,
            "ANTHROPIC_API_KEY": context.key,
            "ENABLE_TOOL_SEARCH": str(context.has_tool_search).lower(),  # unset means on
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(context.max_tokens),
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
