"""What the official MCP registry asks of a server.json, and of the packages that it lists."""

from mcprig.requirements.registry import document, packages
from mcprig.requirements.registry.evidence import MCP_REGISTRY

__all__ = ["MCP_REGISTRY", "document", "packages"]
