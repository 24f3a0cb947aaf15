"""Picks the driver for an agent's name. Browsers and CLIs are imported only where they are used."""

from collections.abc import Callable
from zlib import crc32

from mcprig.core.evals import APP_HOST_AGENTS, BUILTIN, AgentSettings, EvalVariant
from mcprig.engine.context import RunContext
from mcprig.engine.evals.drivers import AgentDriver, BuiltinDriver, ExternalDriver
from mcprig.models.chat import ChatModel
from mcprig.wire.interception import ToolInterceptor


def driver_for(
    run: RunContext,
    variant: EvalVariant,
    settings: AgentSettings,
    interceptor: ToolInterceptor,
    model_named: Callable[[str], ChatModel],
) -> AgentDriver:
    if variant.agent == BUILTIN:
        return BuiltinDriver(settings, interceptor, run.redactor, model_named(variant.model))
    if profile := APP_HOST_AGENTS.get(variant.agent):
        from mcprig.engine.evals.browser_driver import BrowserDriver

        model = model_named(variant.model)
        return BrowserDriver(run, settings, interceptor, model, profile, screenshot_code_for(variant))

    from mcprig.agents.cli_agent import CliAgent
    from mcprig.agents.manual import ManualAgent
    from mcprig.agents.naming import cli_named

    if cli := cli_named(variant.agent):
        assert run.models is not None
        agent = CliAgent(
            cli, run.models.models[variant.model], settings, run.redactor, run.plan.sandboxes_agents
        )
        return ExternalDriver(settings, interceptor, run.redactor, agent)
    assert run.manual_console is not None
    by_hand = ManualAgent(run.manual_console, settings.system, run.redactor)
    return ExternalDriver(settings, interceptor, run.redactor, by_hand)


def screenshot_code_for(variant: EvalVariant) -> str:
    """The same in every run, so that a recorded judge can still read it."""
    return str(1000 + crc32(str(variant).encode()) % 9000)
