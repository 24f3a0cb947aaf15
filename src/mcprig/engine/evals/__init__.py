"""Runs a trial that involves a model: its turns, its agent and its judge."""
