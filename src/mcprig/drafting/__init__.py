"""Drafting tests from a catalog and from what a server answered. No I/O."""
