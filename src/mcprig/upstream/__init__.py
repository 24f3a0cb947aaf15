"""Stands in for the API behind a server: intercepts, matches, answers and records its requests."""
