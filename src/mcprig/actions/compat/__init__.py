"""The commands and the JSON of MCP Workbench and Moka."""
