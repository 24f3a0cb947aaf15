"""Registers the report files that a run can write. Each renderer is imported only when it is used."""

from importlib import import_module

from mcprig.core.registry import REGISTRY, Reporter

REPORTERS = REGISTRY.reporters


def _register(name: str, help: str, shows_trials: bool = False) -> None:
    def render(*arguments: object) -> str:
        return str(getattr(import_module(f"mcprig.report.{name}"), name)(*arguments))

    REPORTERS.add(name, Reporter(help, render, shows_trials))


_register("junit", "Also write JUnit XML.")
_register("markdown", "Also write Markdown.")
_register("html", "Also write one self-contained page.", shows_trials=True)
