"""Code for Linux and macOS."""
