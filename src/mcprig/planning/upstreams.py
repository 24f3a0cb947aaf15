"""What follows from an upstream: `--deep`, the variables that need no value, and the tests to skip."""

from collections.abc import Mapping
from hashlib import sha256

from msgspec import UNSET, structs

from mcprig.core.credentials import is_secret_name
from mcprig.core.errors import UsageError
from mcprig.core.plan import TestCase
from mcprig.core.policy import ALL_TOOLS
from mcprig.core.secrets import MASK
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server, command_of
from mcprig.core.upstream import SpecUpstream, UpstreamMode
from mcprig.planning.servers import require_sandbox

_STANDS_IN = (UpstreamMode.REPLAY, UpstreamMode.FAULTS)


def is_cut_off(server: Server, upstream: SpecUpstream | None, mode: UpstreamMode) -> bool:
    """Whether nothing that the server does can reach the user's files or any service."""
    return server.is_sandboxed and mode in _STANDS_IN and not (upstream and upstream.lets_out)


def deepened(server: Server, settings: RunSettings) -> tuple[Server, RunSettings, list[str]]:
    """What `--deep` stands for, as far as that is safe here. Also returns warnings for the user."""
    from mcprig.sandbox.bubblewrap import require_own_network

    if settings.upstream.mode not in (None, UpstreamMode.FAULTS):
        raise UsageError(
            f"--deep means --upstream faults, so it cannot go with --upstream {settings.upstream.mode}"
        )
    upstream = structs.replace(settings.upstream, mode=UpstreamMode.FAULTS)
    settings = structs.replace(settings, upstream=upstream)
    if command_of(server.target) is None:  # the run will refuse it by name
        return server, settings, []
    why = "`pass` lets requests out of the sandbox"
    try:
        require_sandbox(server.target)
        require_own_network()
        server = server.in_sandbox()
    except UsageError as error:
        why = error.message
    if is_cut_off(server, upstream.spec, UpstreamMode.FAULTS):
        return server, settings.over(ALL_TOOLS), []
    return server, settings, [f"--deep left the choice of tools as it is: {why}"]


def made_up_variables(
    upstream: SpecUpstream | None, mode: UpstreamMode, known: Mapping[str, str]
) -> dict[str, str]:
    """Values for the server's variables that are not set. No API checks a key that never leaves."""
    if upstream is None or mode not in _STANDS_IN:
        return {}
    if not (unset := [name for name in upstream.variables if not known.get(name)]):
        return {}
    values = {name: MASK for name in unset if is_secret_name(name) and not upstream.lets_out}
    if upstream.cassettes:
        from mcprig.specs.cassettes import cassette_path, read_cassette

        if cassette := read_cassette(cassette_path(upstream.cassettes, None)):
            values |= {name: value for name, value in cassette.variables.items() if name in unset}
    return {
        name: value.replace(MASK, sha256(name.encode()).hexdigest()[:32]) for name, value in values.items()
    }


def skipped_if_live(case: TestCase) -> TestCase:
    has_stubs = case.upstream is not None and bool(case.upstream.stubs)
    steps = (*case.setup, *case.steps, *case.teardown)
    if case.skip or not (
        has_stubs or any(step.expect and step.expect.requests is not UNSET for step in steps)
    ):
        return case
    what = "has stubs of its own" if has_stubs else "expects `requests`"
    return structs.replace(case, skip=f"it {what}, and the upstream is live")
