"""Coding agents' own command lines. A new one is one file, and one entry here."""

from mcprig.agents.clis import claude_code, codex, pi

ADAPTERS = {each.name: each for each in (claude_code.ADAPTER, codex.ADAPTER, pi.ADAPTER)}
