"""Lets an action watch the trials of a run that a front end also listens to."""

from collections.abc import Callable

from mcprig.core.events import Event, Listener, TrialFinished


def on_each_trial(callback: Callable[[TrialFinished], None], listener: Listener) -> Listener:
    """Returns a listener that gives each finished trial to `callback`, and every event to `listener`."""

    def listen(event: Event) -> None:
        if isinstance(event, TrialFinished):
            callback(event)
        listener(event)

    return listen
