"""Servers that fail where calls overlap, or where two clients meet."""
