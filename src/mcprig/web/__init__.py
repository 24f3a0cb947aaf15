"""`mcprig ui`: pages over the same specs, actions and history as the command line."""
