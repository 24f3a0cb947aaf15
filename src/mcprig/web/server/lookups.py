"""Finds the connection and the call that a page showed, or refuses."""

from mcprig.actions.playground import Playground
from mcprig.actions.tried_calls import TriedCall
from mcprig.core.text import clip
from mcprig.web.routing import ErrorWithLink, NotFound, PageRequest


def seen_playground(request: PageRequest) -> Playground:
    """A page's forms name its connection. A program that names none gets the current one."""
    playground = request.state.server.playground
    if playground is None:
        raise ErrorWithLink("No server is connected any more, so nothing was done.", "Connect", "/server")
    if request["connection"] not in ("", playground.id):
        problem = "This page shows an earlier connection, so nothing was done."
        raise ErrorWithLink(
            f"{problem} Connected now: {clip(playground.server.label, 200)}", "Show it", "/server"
        )
    return playground


def seen_call(request: PageRequest) -> tuple[Playground, TriedCall]:
    if (found := request.state.server.find_call(request["call"])) is None:
        raise NotFound("That call is no longer kept. Make it again.")
    return found
