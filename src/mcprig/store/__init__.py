"""What mcprig keeps on disk: the history of runs, snapshot baselines and workspaces."""
