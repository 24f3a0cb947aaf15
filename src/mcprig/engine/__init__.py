"""Carries out a plan, and emits its events."""

from mcprig.engine.context import RunContext
from mcprig.engine.executor import execute

__all__ = ["RunContext", "execute"]
