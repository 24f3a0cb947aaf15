"""Agents: a model in a loop, with the servers' tools."""
