"""Servers whose memory, descriptors or child processes keep growing."""
