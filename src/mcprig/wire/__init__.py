"""Speaking MCP: the codec, the transports and the client. Everything that crosses is recorded."""
