"""What changed between two catalogs, two specs or two runs, and whether it breaks anyone. No I/O."""
