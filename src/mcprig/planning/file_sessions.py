"""Gives each spec file its session: the chosen tests, with their servers and variables resolved."""

from msgspec import structs

from mcprig.core.credentials import merged, private_headers
from mcprig.core.errors import UnsetVariable, UsageError
from mcprig.core.plan import DEFAULT_SERVER, SessionPlan, TestCase
from mcprig.core.target import Endpoint, Server
from mcprig.core.upstream import UpstreamMode
from mcprig.planning.chosen_tests import ChosenTests
from mcprig.planning.run_options import RunOptions
from mcprig.planning.server_names import ServerNames
from mcprig.planning.spec_servers import (
    helper_secrets,
    in_place_of,
    placeholder_for,
    require_variables,
    server_of,
)
from mcprig.planning.upstreams import made_up_variables, skipped_if_live
from mcprig.specs.spec import Spec, SpecServer
from mcprig.system.variables import over_environment


def file_sessions(
    specs: dict[str, Spec], chosen: ChosenTests, options: RunOptions, names: ServerNames
) -> list[SessionPlan]:
    """In a gate, a server that cannot be started here costs only its own tests, if another can run."""
    obstacles: list[UsageError] = []
    sessions = [
        _session(specs[file], cases, options, names, obstacles) for file, cases in chosen.items() if cases
    ]
    is_gate = not options.load and any(spec.gates for spec in specs.values())
    if obstacles and (not is_gate or all(each.suite and each.suite.is_unusable for each in sessions)):
        raise obstacles[0]
    return sessions


def _session(
    spec: Spec, cases: list[TestCase], options: RunOptions, names: ServerNames, obstacles: list[UsageError]
) -> SessionPlan:
    needed = dict(spec.variables)
    for case in cases:
        if not case.skip and case.id in spec.test_variables:
            needed |= spec.test_variables[case.id]
    upstream, known = spec.suite.upstream, over_environment(options.variables)
    mode = options.settings.upstream.mode_for(upstream)
    if made_up := made_up_variables(upstream, mode, known):
        assert upstream is not None
        upstream, known = structs.replace(upstream, made_up=made_up), known | made_up
    if mode is UpstreamMode.LIVE and ("requests" in spec.source.text or upstream):
        cases = list(map(skipped_if_live, cases))
    needed = {name: place for name, place in needed.items() if name in known or not options.runs_remotely}
    secrets, own = helper_secrets(spec, cases, known), dict[str, UsageError]()
    try:
        secrets = merged(require_variables(spec, needed, known), secrets)
    except UnsetVariable as error:
        own = dict.fromkeys(spec.servers or [DEFAULT_SERVER], error)

    def find_server(name: str, named: SpecServer) -> Server:
        try:
            return server_of(spec, named, options.sandbox, options.variables | made_up)
        except UsageError as error:
            if not options.runs_remotely:  # or the workers will start it
                own.setdefault(name, error)
            return placeholder_for(spec, named)

    if options.server and len(spec.servers) > 1:
        raise spec.source.error(
            "it has several servers, and the command line can replace only one", ["servers"]
        )
    if options.server:
        given = in_place_of(spec, options.server)
        servers = {name: named.with_protocol(given) for name, named in spec.servers.items()}
        servers = servers or {DEFAULT_SERVER: given}
    elif spec.servers:
        servers = {
            name: named.with_protocol(find_server(name, named)) for name, named in spec.servers.items()
        }
    else:
        raise spec.source.error("it has no `server`. Add one, or name one on the command line.", [])
    endpoints = [server.target for server in servers.values() if isinstance(server.target, Endpoint)]
    if not endpoints and (first := next((case for case in cases if case.is_anonymous), None)):
        raise spec.source.error("`auth: none` needs a server with a URL", ("tests", first.index, "auth"))
    if options.hides_headers:
        for endpoint in endpoints:
            secrets = merged(secrets, private_headers(endpoint.headers.items()))
    in_plan = {name: names.add(spec, name, server, secrets) for name, server in servers.items()}
    obstacles += own.values()
    reasons = {name: _as_obstacle(error, spec) for name, error in own.items()}
    suite = structs.replace(spec.suite, servers=in_plan, upstream=upstream, obstacles=reasons)
    return SessionPlan(
        id=suite.file,
        cases=tuple(cases),
        suite=suite,
        script=spec.script,
        revision=options.settings.protocol,
    )


def _as_obstacle(error: UsageError, spec: Spec) -> tuple[str, int | None]:
    return (error.message, error.line) if error.file == str(spec.source.path) else (str(error), None)
