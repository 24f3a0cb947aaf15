"""mcprig as an MCP server, for coding agents."""
