"""What mcprig keeps on disk: the history of runs, and snapshot baselines."""
