"""Searches for inputs on which a tool fails, and makes each one that it finds as small as it can."""

from mcprig.fuzz.campaign import ServerFuzzer

__all__ = ["ServerFuzzer"]
