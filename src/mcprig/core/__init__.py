"""Plain data that every other package shares. No I/O."""
