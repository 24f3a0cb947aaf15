"""Probes of tokens and of OAuth discovery."""
