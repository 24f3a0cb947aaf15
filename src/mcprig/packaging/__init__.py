"""Builds and installs a project's package as its users would get it, and reads its server.json."""
