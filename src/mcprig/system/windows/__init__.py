"""Code for Windows alone."""
