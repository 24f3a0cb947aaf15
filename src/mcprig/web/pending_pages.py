"""Listing, awaiting and cancelling the actions that are under way."""

import asyncio

from starlette.responses import Response

from mcprig.web.routing import PageRequest, action, outcome_of, page, say


@page("/pending")
def under_way(request: PageRequest) -> Response:
    return request.render("pending.html")


@action("/pending/{id}/wait")
async def wait(request: PageRequest) -> Response:
    """For a page that was reloaded while it waited."""
    pending = request.state.pending.get(request["id"])
    return await outcome_of(pending) if pending else say("")


@action("/pending/{id}/cancel")
async def cancel(request: PageRequest) -> Response:
    pending = request.state.pending.get(request["id"])
    if pending and pending.title:
        if not pending.task.cancelling():  # a second cancel would cut its cleaning up short
            pending.task.cancel()
        await asyncio.wait([pending.task])
    return say("")
