"""The flags that every front end takes. Each is a field of `RunSettings`.

The command line, pytest's ini options, the tools of `serve` and the pages' forms are made from this table.
Every pytest run imports it, so it imports nothing of ours.
"""

from typing import NamedTuple


class SharedFlag(NamedTuple):
    name: str
    help: str
    metavar: str | None = None  # None for a switch. Otherwise the flag takes a list of these


IGNORE = SharedFlag("ignore", "Accept this rule's findings.", "RULE[:SUBJECT]")
SHARED_FLAGS = (
    SharedFlag("strict", "Fail on warnings too."),
    IGNORE,
)
