"""A sound MCP server for both eras, and faults that are switched on one at a time. Standard library only."""
