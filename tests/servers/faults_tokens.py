"""Servers that are careless with tokens, or whose OAuth discovery leads nowhere."""
