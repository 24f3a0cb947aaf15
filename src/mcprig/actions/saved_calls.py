"""Saves a call that the user has tried as a test, with the calls that it depends on and its API's answers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from mcprig.actions.new_tests import NewTestWriter
from mcprig.actions.playground import Playground
from mcprig.actions.suites import EditableSpec
from mcprig.actions.tried_calls import TriedCall
from mcprig.actions.tried_steps import test_repeating
from mcprig.actions.variables import taken_variables
from mcprig.core.credentials import PrivateValueName, literal_secrets, merged
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.core.plan import DEFAULT_SERVER, Plan, SessionPlan
from mcprig.core.secrets import Redactor, redacted
from mcprig.core.settings import RunSettings
from mcprig.core.upstream import UpstreamMode, UpstreamSettings
from mcprig.core.upstream_evidence import AnswerSource, UpstreamRequest
from mcprig.planning.spec_servers import is_server_of
from mcprig.specs.discover import parse_spec, read_spec
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.wire.recorder import Recorder

_ANSWERED = (AnswerSource.NETWORK, AnswerSource.STUB, AnswerSource.CASSETTE, AnswerSource.OPENAPI)


def why_unfit(name: str, playground: Playground, variables: Mapping[str, str]) -> str | None:
    """Why a call that was tried here would not do the same as a test of this suite."""
    try:
        spec = parse_spec(SpecSource(Path(name)), needs_tests=False)
    except UsageError as error:
        return error.message
    is_native = not spec.is_workbench and not name.endswith("moka.json")
    if not (is_native and is_server_of(spec, playground.server, {**variables, **_made_up_for(playground)})):
        return "it is not a native spec for this server"
    if playground.settings.upstream.stands_in() and not spec.suite.upstream:
        return "its tests reach the real API, and this one is to get saved answers"
    return None


def save_call(
    playground: Playground, calls: Sequence[TriedCall], name: str, variables: dict[str, str]
) -> list[str]:
    """The test is of the last of `calls`. `variables` gets those that it refers to. Returns warnings."""
    settings, typed = playground.settings, _secrets_typed_in(calls)
    server = structs.replace(playground.server, secrets=merged(playground.server.secrets, typed))
    masked = [structs.replace(each, reply=redacted(each.reply, Redactor(typed))) for each in calls]
    writer = NewTestWriter(playground.flags, server, Path(name), settings, taken_variables(variables))
    writer.listed = {each.reply.subject for each in calls if each.reply.kind != "read"}
    suite = EditableSpec(name, writer.entry.header(settings))
    if not suite.draft and (why := why_unfit(name, playground, variables)):
        raise UsageError(f"{why}. Name a new suite.", name)
    requests = _requests_to_keep(playground, calls)
    test = writer.native(
        test_repeating(masked, server, writer.entry.references), None if suite.draft else suite.spec
    )
    test["name"] = suite.unused_name(test["name"])
    own = suite.spec.suite.upstream
    if requests and not (own and own.entry.cassette):
        test["upstream"] = {"cassette": True}
    suite.add_redacted(test)
    made_up = _made_up_for(playground)
    variables |= {key: value for key, value in writer.entry.references.values.items() if key not in made_up}
    warnings = [f"It is skipped for now. {test['skip']}."] if test.get("skip") else []
    if requests:
        warnings += _write_cassettes(playground, read_spec(Path(name)), test, requests, variables)
    elif own and not settings.upstream.stands_in():
        warnings.append(
            "The suite stands in for the API. If the call needs it, connect with Record and save it again."
        )
    return warnings


def _made_up_for(playground: Playground) -> dict[str, str]:
    spec = playground.settings.upstream.spec
    return spec.made_up if spec else {}


def _requests_to_keep(
    playground: Playground, calls: Sequence[TriedCall]
) -> list[tuple[UpstreamRequest, TriedCall | None]]:
    """Each with its call. Those of the process's start have none."""
    own = [(record, call) for call in calls for record in call.requests if record.is_of_a_call]
    for record, _ in own:
        if record.source not in (*_ANSWERED, AnswerSource.IGNORED):
            raise UsageError(
                f"{record.name} got {record.outcome}, so there is no answer to save. "
                "Connect with Record, and call again."
            )
    connections = {call.connection for call in calls}
    # A token is fetched at the start or by whichever call comes first, and the test will need it too.
    shared = (
        each
        for each in playground.live.requests
        if each.connection in connections
        and (not each.is_of_a_call or re.search(rb'"access_?[tT]oken"', each.answer.body))
        and not any(each is record for record, _ in own)
    )
    return [pair for pair in (*((each, None) for each in shared), *own) if pair[0].source in _ANSWERED]


def _secrets_typed_in(calls: Sequence[TriedCall]) -> dict[str, str]:
    """What the server gave in an earlier result, such as a page's token, is passed on instead."""
    given = compact([each.reply.result for each in calls[:-1]])
    found = merged(*(literal_secrets(each.arguments) for each in calls))
    return {
        value: str(name)
        for value, name in found.items()
        if value not in given and (not isinstance(name, PrivateValueName) or "passw" in name.lower())
    }


def _write_cassettes(
    playground: Playground,
    spec: Spec,
    test: JsonObject,
    requests: list[tuple[UpstreamRequest, TriedCall | None]],
    variables: Mapping[str, str],
) -> list[str]:
    """Hands the requests to what a run that records this one test would use, which keeps secrets out."""
    from mcprig.engine.upstreams import RunUpstreams

    id = next(case.id for case in reversed(spec.tests) if case.name == test["name"])  # it was added last
    suite = structs.replace(spec.suite, servers={DEFAULT_SERVER: DEFAULT_SERVER})
    session = SessionPlan(id="save", cases=(), suite=suite)
    settings = RunSettings(upstream=UpstreamSettings(mode=UpstreamMode.RECORD))
    plan = Plan(command="run", sessions=(session,), settings=settings)
    upstreams = RunUpstreams(plan, {DEFAULT_SERVER: playground.server}, variables)
    stand_in = upstreams.stand_in_for(session, Recorder())
    recorder = stand_in.recorder if stand_in else None
    assert recorder is not None
    recorder.begin_test(id)
    for record, call in requests:
        params = call and [{"arguments": call.reply.arguments, "uri": call.reply.subject}]
        recorder.learn_secrets(record, params)
        recorder.add(
            id if call else None, record.call, structs.replace(record, source=AnswerSource.NETWORK), params
        )
    warnings = upstreams.save_cassettes()
    folder = suite.upstream and suite.upstream.cassettes
    return [f"Its API's answers are in {folder}. Read them before you commit them.", *warnings]
