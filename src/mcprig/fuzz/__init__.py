"""Searches for inputs on which a tool fails, and shrinks each to a minimal case."""

from mcprig.fuzz.server_fuzzer import ServerFuzzer

__all__ = ["ServerFuzzer"]
