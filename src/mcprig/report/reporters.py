"""Registers the report files that a run can write. Each renderer is imported only when it is used."""

from importlib import import_module

from mcprig.core.registry import REGISTRY, Reporter
from mcprig.core.results import Report

REPORTERS = REGISTRY.reporters


def _register(name: str, help: str) -> None:
    def render(report: Report, label: str) -> str:
        return str(getattr(import_module(f"mcprig.report.{name}"), name)(report, label))

    REPORTERS.add(name, Reporter(help, render))


_register("junit", "Also write JUnit XML.")
_register("markdown", "Also write Markdown.")
_register("html", "Also write one self-contained page.")
