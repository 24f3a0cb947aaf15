"""The use cases, one function each. Every door (the command line, for now) goes through these."""
