"""Carries out a plan, and emits its events."""

from mcprig.engine.executor import execute

__all__ = ["execute"]
