"""Plans a load: which tests can be repeated, who sends how much, and whether it may go where it is aimed."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from msgspec import UNSET, structs

from mcprig.core.errors import UsageError
from mcprig.core.load import LoadSettings, share_of
from mcprig.core.plan import DEFAULT_SERVER, NO_SPEC, LoadCase, Plan, SessionPlan, SuiteConfig, TestCase
from mcprig.core.settings import RunSettings
from mcprig.core.steps import request_of
from mcprig.core.target import Endpoint, Server, Target
from mcprig.core.text import count, seconds, some_of
from mcprig.core.upstream import UpstreamMode


def require_usable(load: LoadSettings, settings: RunSettings) -> None:
    if not (load.duration or load.calls):
        raise UsageError("a load needs an end: give --duration SECONDS or --calls N")
    if load.has_spec and (load.tool_globs or load.arguments is not None):
        raise UsageError("--tool and --args are for a server with no spec. Choose a spec's tests with -k.")
    if settings.upstream.mode in (UpstreamMode.RECORD, UpstreamMode.FAULTS):
        raise UsageError(f"a load cannot go with --upstream {settings.upstream.mode}. Use `mcprig run`.")


def session_of_tools(settings: RunSettings) -> SessionPlan:
    """With no spec, the tests are made once the tools are listed."""
    suite = SuiteConfig(file="", servers={DEFAULT_SERVER: DEFAULT_SERVER}, snapshots="")
    return SessionPlan(id=NO_SPEC, cases=(), suite=suite, revision=settings.protocol)


def with_load(
    sessions: Sequence[SessionPlan],
    servers: Mapping[str, Server],
    load: LoadSettings,
    shard: tuple[int, int] | None,
) -> list[SessionPlan]:
    """Each spec gets an equal share of the calls or the time, and each part an equal share of that."""
    parts = shard[1] if shard else load.parts
    sessions = [structs.replace(each, cases=tuple(_repeatable(each, servers))) for each in sessions]
    busy = [each for each in sessions if not load.has_spec or not all(case.skip for case in each.tests)]
    if load.sessions < parts or (load.calls and load.calls < parts * len(busy)):
        raise UsageError("the load is too small to be split so. Raise --sessions or --calls.")
    planned = []
    for session in sessions:
        position = (busy.index(session), len(busy)) if session in busy else (0, 1)
        for index in [shard[0] - 1] if shard else range(parts):
            own = LoadCase(
                share_of(load, (index, parts), position), (index + 1, parts) if parts > 1 else None
            )
            part = structs.replace(session, cases=(*session.cases, own))
            planned.append(structs.replace(part, id=part.trial_id(session.id)))
    return planned


def _repeatable(session: SessionPlan, servers: Mapping[str, Server]) -> list[TestCase]:
    assert session.suite is not None
    is_shared = any(isinstance(servers[name].target, Endpoint) for name in session.server_names)
    reasons = ((case, case.skip or _why_left_out(session.suite, case, is_shared)) for case in session.tests)
    return [structs.replace(case, skip=reason) for case, reason in reasons]


def _why_left_out(suite: SuiteConfig, case: TestCase, is_shared: bool) -> str | None:
    steps, upstream = suite.steps_of(case), suite.upstream
    watches_requests = any(step.expect and step.expect.requests is not UNSET for step in steps)
    has_own_answers = case.upstream or (upstream and upstream.entry.cassette)
    reasons = {
        "a load asks no model": case.needs_a_model,
        "a load shows no app": case.has_app,
        "a load repeats no xfail test": case.xfail,
        "a load sends nothing with `auth: none`": case.is_anonymous,
        "a load starts no services for one test": case.services,
        "no request to repeat": not any(step.is_request for step in steps),
        "a shared server cannot have one test's own upstream": is_shared
        and (has_own_answers or watches_requests),
    }
    return next((why for why, holds in reasons.items() if holds), None)


def remote_notice(plan: Plan, servers: Mapping[str, Server]) -> str | None:
    """Says what is about to leave this machine, and raises unless the user has allowed that."""
    assert plan.load is not None
    load, names = plan.load, (name for session in plan.sessions for name in session.server_names)
    targets = (servers[name].target for name in names)
    hosts = list(dict.fromkeys(filter(None, (_remote_host(each) for each in targets))))
    if not hosts:
        return None
    pace = f"{load.arrival_rate:g} a second" if load.arrival_rate else "as fast as they are answered"
    limit = f" for {seconds(load.duration)}" if load.duration else ""
    notice = (
        f"this load sends {count(load.calls, 'call') if load.calls else 'calls'} of {_what_is_called(plan)} "
        f"to {some_of(hosts)}, from {count(load.sessions, 'session')}{limit}, {pace}."
    )
    if not load.allows_remote:
        raise UsageError(f"{notice} That is not this machine. If it is yours to load, add --allow-remote.")
    return notice


def _remote_host(target: Target) -> str | None:
    if not isinstance(target, Endpoint):
        return None
    addresses = (target, *([Endpoint(url=target.proxy)] if target.proxy else []))
    return next((urlsplit(each.url).hostname for each in addresses if not each.is_loopback), None)


def _what_is_called(plan: Plan) -> str:
    assert plan.load is not None
    if not plan.load.has_spec:
        kind = "the tools that may run" if plan.settings.tools.allows_writing else "its read-only tools"
        return some_of(plan.load.tool_globs, 10) or kind
    tests = ((each.suite, case) for each in plan.sessions for case in each.tests if not case.skip)
    steps = (step for suite, case in tests if suite for step in suite.steps_of(case) if step.is_request)
    return some_of(list(dict.fromkeys(step.call or request_of(step)[0] for step in steps)), 10)
