"""The pinned CLIs, and stand-ins for one that is broken."""

from pathlib import Path

from tests.engine.evals.support import write
from tests.published.install import offline
from tests.support import command, mcprig, need

CLIS = ("claude-code", "codex", "pi")
SHOP = {"command": command("legacy", "shop", "one_page")}
BROKEN = "codex@0.0.1"


def install(*names):
    offline()
    finished = mcprig("setup", *names)
    assert finished.code == 0, finished.err


def write_for_clis(model, tests, **head):
    """With a model for each API, so that every CLI has one."""
    served = {"base_url": model.url, "model": "m", "retries": 0, "api_key": "${env:REAL_KEY}"}
    models = {"responses": served | {"api": "responses"}, "messages": served | {"provider": "anthropic"}}
    write(model, tests, **{"server": SHOP, "models": models, "matrix": {"models": list(models)}} | head)


def broken_cli(javascript):
    """The environment in which this script is the agent BROKEN."""
    offline(), need("node")
    script = Path("cache/codex-0.0.1/node_modules/@openai/codex/bin/codex.js")
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(javascript)
    return {"MCPRIG_CACHE": str(Path("cache").absolute())}


def by_agent(finished, name):
    return {each["agent"]: each for each in finished.json["results"] if each["name"] == name}


def shown(result):
    return mcprig("show", "last", result["id"], "--json").json["report"]
