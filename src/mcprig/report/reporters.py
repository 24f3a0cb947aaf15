"""Registers the report files that a run can write. Each renderer is imported only when it is used."""

from pkgutil import resolve_name

from mcprig.core.registry import REGISTRY, Reporter

REPORTERS = REGISTRY.reporters


def _register(name: str, help: str) -> None:
    renderer = f"mcprig.report.{name}:{name}"
    REPORTERS.add(name, Reporter(help, lambda report, label: resolve_name(renderer)(report, label)))


_register("junit", "Also write JUnit XML.")
_register("markdown", "Also write Markdown.")
_register("html", "Also write one self-contained page.")
