"""`mcprig bridge`."""

import click


@click.command(hidden=True)
def bridge() -> None:
    """Serve the npm package over JSON-RPC on stdio. The package starts this by itself.

    \b
    Example:
      mcprig bridge
    """
    from mcprig.bridge import clients, expectations  # noqa: F401  # now, and not within a test's timeout
    from mcprig.bridge.serving import serve

    serve()
