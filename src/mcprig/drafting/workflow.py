"""A GitHub workflow that builds a project, checks its server and runs its specs."""

import json
import shlex
from collections.abc import Iterable

from mcprig.drafting.project import Project

_SETUP_STEPS = {
    "node": ["uses: actions/setup-node@v4", "  with: {node-version: 22}"],
    "bun": ["uses: oven-sh/setup-bun@v2"],
    "python": ["uses: actions/setup-python@v5", '  with: {python-version: "3.12"}'],
}
_SANDBOX_SETUP = (
    "sudo apt-get update && sudo apt-get install -y bubblewrap",
    "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
)


def workflow_for(
    project: Project, check_arguments: str, source: str | None, variables: Iterable[str], has_sandbox: bool
) -> str:
    """If `source` is None, mcprig's git URL is read from a repository variable."""
    env = {"MCPRIG_SOURCE": json.dumps(source) if source else "git+${{ vars.MCPRIG_GIT_URL }}"}
    env |= {name: f"${{{{ secrets.{name} }}}}" for name in variables}
    install = 'uv tool install "$MCPRIG_SOURCE"'  # uvx would put its own Python in front of the project's
    commands = [*project.setup_commands, *(_SANDBOX_SETUP if has_sandbox else ()), install]
    commands += [f"mcprig check {check_arguments}", "mcprig run"]
    steps = ["uses: actions/checkout@v4", "uses: astral-sh/setup-uv@v6"]
    steps += _SETUP_STEPS.get(project.runtime or "", ())
    steps += (f"run: {_yaml_scalar(each)}" for each in commands)
    return "\n".join(
        [
            "name: mcprig",
            "on: [push, pull_request]",
            "permissions: {contents: read}",
            "jobs:",
            "  mcprig:",
            "    runs-on: ubuntu-latest",
            "    env:",
            *(f"      {name}: {value}" for name, value in env.items()),
            "    steps:",
            *(f"      {each}" if each.startswith(" ") else f"      - {each}" for each in steps),
            "",
        ]
    )


def _yaml_scalar(command: str) -> str:
    """Quotes a command for YAML, and escapes `${{`, which GitHub expands even inside quotes."""
    command = command.replace("${{", "${{ '${{' }}")
    is_plain = all(shlex.quote(word) == word or word == '"$MCPRIG_SOURCE"' for word in command.split(" "))
    return command if is_plain and ": " not in f"{command} " else json.dumps(command, ensure_ascii=False)
