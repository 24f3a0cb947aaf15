"""The sessions of a check.

Each era that the server speaks gets one session of ordinary use and one of odd requests, so that bad input
cannot spoil what a host would see. The first session finds the era and the rest depend on what it found.
"""

from collections.abc import Collection

from mcprig.core.apps import CAPABILITIES
from mcprig.core.client_script import ClientScript
from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.plan import EraCondition, ProbeCase, SessionPlan
from mcprig.core.protocol import Era, era_of
from mcprig.core.target import Endpoint, Target
from mcprig.probes import PROBES
from mcprig.probes.auth import AUTHORIZATION

ORDINARY_PROBES = (
    "open",
    "ping",
    "lists",
    "subscriptions",
    "logging",
    "tools",
    "resources",
    "templates",
    "app-resources",
    "prompts",
    "completion",
    "spellings",
    "tasks",
    "task-access",
    # A fault that one of these finds would spoil those after it, and they then leave that part out.
    *("second-client", "two-clients", "overlapping-calls", "slow-call", "cancel", "hang-up", "resume"),
    "shutdown",
    "upstream",  # in a new process, which has cached no answer
    "elicitation",  # last, since it leaves the session with other capabilities
)
ODD_REQUEST_PROBES = (
    *("negotiation", "lists", "undeclared-lists", "ids", "unknown-method", "notifications"),
    *("removed-methods", "minimal-meta", "unknown-names", "bad-arguments", "bad-cursor", "task-refusals"),
    *("origin", "encoded-name", "param-headers", "session"),
    # Last, because from here on every finding is at most a warning.
    *("bad-log-level", "missing-meta", "missing-params", "header-mismatch", "param-mismatch"),
    *("version-header", "batch"),
    *("invalid-requests", "broken-json", "blank-line", "large-request", "bad-utf8"),
)
_LEGACY, _MODERN = Era.LEGACY, Era.MODERN


def require_probes(names: Collection[str]) -> None:
    for name in names:
        if name not in PROBES:
            raise UsageError(
                f"there is no probe {name!r}.{did_you_mean(name, PROBES)} They are: {', '.join(PROBES)}"
            )


def check_sessions(
    target: Target, revision: str | None, only: Collection[str] = (), shows_apps: bool = False
) -> tuple[SessionPlan, ...]:
    def session(
        name: str,
        probes: tuple[str, ...],
        era: Era | None,
        *only_if: EraCondition,
        defers_to: str | None = None,
    ) -> SessionPlan:
        return SessionPlan(
            id=name,
            cases=tuple(map(ProbeCase, _selected(probes, only))),
            era=era,
            script=ClientScript(capabilities=CAPABILITIES),  # else a server may hide its apps
            revision=revision,
            review_catalog=probes is ORDINARY_PROBES,
            only_if=only_if,
            defers_to=defers_to,
            exit_grace=0,
        )

    era = era_of(revision) if revision else None
    if revision:
        sessions = [
            session("use", ORDINARY_PROBES, era),
            session("provoke", ODD_REQUEST_PROBES, era, defers_to="use"),
        ]
    elif not isinstance(target, Endpoint):
        # A legacy server, the common case, needs only the first two, and they start together.
        is_modern = EraCondition("provoke", _MODERN)
        sessions = [
            session("use-modern", ORDINARY_PROBES, _MODERN, is_modern),
            session("use-legacy", ORDINARY_PROBES, _LEGACY, defers_to="provoke"),
            session("provoke", ODD_REQUEST_PROBES, None),
            session(
                "provoke-legacy", ODD_REQUEST_PROBES, _LEGACY, is_modern, EraCondition("use-legacy", _LEGACY)
            ),
        ]
    else:
        # mcprig cannot restart a server behind a URL, so ordinary use comes first.
        is_modern = EraCondition("use", _MODERN)
        sessions = [
            session("use", ORDINARY_PROBES, None),
            session("use-legacy", ORDINARY_PROBES, _LEGACY, is_modern, defers_to="use"),
            session("modern-only", ("open", "get"), _MODERN, is_modern, EraCondition("use-legacy", None)),
            session("provoke", ODD_REQUEST_PROBES, _LEGACY, EraCondition("use", _LEGACY)),
            session("provoke-modern", ODD_REQUEST_PROBES, _MODERN, is_modern),
            session("provoke-legacy", ODD_REQUEST_PROBES, _LEGACY, EraCondition("use-legacy", _LEGACY)),
        ]
    if shows_apps or "apps" in only:
        first = "provoke" if not (revision or isinstance(target, Endpoint)) else "use"
        sessions.append(session("apps", ("open", "lists", "apps"), era, defers_to=first))
    if isinstance(target, Endpoint) and (not only or AUTHORIZATION in only):
        sessions.append(SessionPlan(id=AUTHORIZATION, cases=(ProbeCase(AUTHORIZATION),), exit_grace=0))
    return tuple(sessions)


def _selected(probes: tuple[str, ...], only: Collection[str]) -> list[str]:
    """The probes asked for, and those that they need: the first one opens the session."""
    needed = {probes[0], *only, *("lists" for name in only if name in probes and PROBES[name].needs_lists)}
    return [name for name in probes if not only or name in needed]
