"""The recording proxy, between a client that is not ours and a server."""
