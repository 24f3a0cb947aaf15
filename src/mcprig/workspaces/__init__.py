"""Workspaces: files of code and tests, and confined runs of Jest and pytest on them."""
