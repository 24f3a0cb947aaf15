"""OAuth for remote servers. Only `login` needs the official SDK."""
