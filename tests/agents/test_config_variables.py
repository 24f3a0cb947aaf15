"""A plugin's variables, as mcprig expands them and as the real Claude Code does."""

import asyncio
import json
from pathlib import Path

import pytest

from mcprig.agents.clis.adapter import CliInvocation
from mcprig.agents.naming import cli_named
from mcprig.agents.sandbox import AgentSandbox
from mcprig.sandbox.helper import HelperProcess
from mcprig.sandbox.installs import find_node
from mcprig.specs.host_config import read_host_config
from tests.agents.support import install

WORDS = ["${CLAUDE_PLUGIN_ROOT}/a", "${CLAUDE_PROJECT_DIR}", "~/b", "$HOME", "${UNSET:-c}"]
FILES = {
    "plugin/.claude-plugin/plugin.json": json.dumps({"name": "notes"}),
    "plugin/.mcp.json": json.dumps({"n": {"command": "true", "args": [*WORDS, "${CLAUDE_PLUGIN_DATA}"]}}),
}


async def listed_by_claude_code():
    cli = cli_named("claude-code")
    modules = cli.folder / "node_modules"
    sandbox = AgentSandbox(modules, find_node(cli.adapter.oldest_node), is_sandboxed=True)
    program = min(modules.glob("@anthropic-ai/claude-code-*/claude*")).relative_to(modules)
    argv = [f"{sandbox.modules}/{program}", "--plugin-dir", f"{sandbox.home}/plugin", "mcp", "list"]
    env = {"ANTHROPIC_API_KEY": "made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    try:
        helper = await HelperProcess.start(sandbox.command(CliInvocation(argv=argv, env=env, files=FILES)))
        helper.process.close_stdin()
        await helper.finish(60)
    finally:
        sandbox.remove()
    return helper.stdout.decode()


@pytest.mark.slow
def test_a_plugins_entry_is_expanded_as_claude_code_expands_it(folder, monkeypatch):
    install("claude-code")
    listed = asyncio.run(listed_by_claude_code())
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    for name, content in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    *ours, data = read_host_config(Path("plugin/.mcp.json"), None, {}).target.argv

    theirs = listed.replace("/home/agent/plugin", f"{folder}/plugin").replace("/workspace", str(folder))
    assert f"{' '.join(ours)} /home/agent/.claude/plugins/data/" in theirs
    assert Path(data).is_dir()
