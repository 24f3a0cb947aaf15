"""The server and the options that pytest's flags and ini options name."""

from typing import Any, cast

import pytest

from mcprig.core.errors import UsageError
from mcprig.core.flags import SHARED_FLAGS
from mcprig.planning.servers import from_environment
from mcprig.testing.targets import ConnectOptions, has_a_folder, is_command

HOW_TO_NAME = "@pytest.mark.mcprig(SERVER), --mcprig-server, or the ini option mcprig_server"


def default_target(config: pytest.Config) -> str | None:
    return config.getoption("mcprig_server") or config.getini("mcprig_server") or None


def common_options(config: pytest.Config) -> ConnectOptions:
    options = cast(ConnectOptions, {flag.name: config.getini(f"mcprig_{flag.name}") for flag in SHARED_FLAGS})
    if protocol := config.getoption("mcprig_protocol"):
        options["protocol"] = protocol
    if timeout := config.getini("mcprig_timeout"):
        try:
            options["timeout"] = float(timeout)
        except ValueError:
            raise UsageError(f"mcprig_timeout is a number of seconds, not {timeout!r}") from None
    return options


def options_for(target: Any, config: pytest.Config) -> ConnectOptions:
    """Paths start at the root folder, wherever pytest was started. Those in a flag start where it was."""
    options = common_options(config)
    if has_a_folder(target):
        options["cwd"] = (
            config.invocation_params.dir if target is config.getoption("mcprig_server") else config.rootpath
        )
    if is_command(target):
        pairs = (line.partition("=") for line in config.getini("mcprig_env"))
        options["env"] = {
            name.strip(): value.strip() if is_set else from_environment(name, "mcprig_env")
            for name, is_set, value in pairs
        }
    return options


def eval_options(item: pytest.Item) -> dict[str, Any]:
    return {"model": item.config.getoption("mcprig_model")} | marked(item, "mcprig_eval", "model")


def marked(item: pytest.Item, name: str, first: str) -> dict[str, Any]:
    """The arguments of its markers of this name. The nearest has the last word."""
    given: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers(name))):
        given |= dict(zip([first], marker.args, strict=False)) | dict(marker.kwargs)
    return given
