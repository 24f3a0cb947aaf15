"""Reads, checks and edits specs, and the other files in which users describe their servers."""
