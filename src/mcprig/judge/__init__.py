"""A model that grades saved evidence. It is given no tools, and nothing here can reach a server."""

from mcprig.judge.criteria import question_for

__all__ = ["question_for"]
