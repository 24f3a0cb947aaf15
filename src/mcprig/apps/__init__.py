"""An emulated host for MCP Apps: one core with no I/O, and a browser around it."""
