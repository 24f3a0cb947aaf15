"""Renders events and documents, for people and for programs."""
