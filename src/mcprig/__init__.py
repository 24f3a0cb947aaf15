"""mcprig: the test bench for MCP servers.

The public surface is the command line, its JSON and the names in `__all__`. Subpackages are internal.
"""

__all__ = ["__version__"]

__version__ = "0.1.0"
