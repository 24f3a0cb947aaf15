"""Carrying out a plan on many machines, with Temporal."""
