"""Runs a spec file: its services, its tests and their steps."""
