"""`auth: none`: a step on a connection of its own, with no credentials."""

from msgspec import UNSET

from mcprig.core.evidence import Exchange
from mcprig.core.finding import Blame
from mcprig.core.jsonvalue import JsonObject, as_words
from mcprig.core.steps import Step, request_of
from mcprig.core.target import Endpoint
from mcprig.engine.failures import StepFailure
from mcprig.engine.server_session import ServerSession
from mcprig.engine.spec.request_step import check_and_save
from mcprig.matchers import Observed
from mcprig.rules.steps import EXPECT_REFUSAL
from mcprig.store.snapshots import Snapshots
from mcprig.wire.credentials import without_credentials
from mcprig.wire.errors import WireError
from mcprig.wire.opening import OpenOptions, connect

_REFUSALS = (401, 403)


async def run_anonymous_request(
    step: Step, session: ServerSession, timeout: float | None, snapshots: Snapshots, saved: JsonObject
) -> Observed:
    """With no `expect`, it must be refused. A refusal is an error whose code is the HTTP status."""
    if not isinstance(target := await session.running_target(), Endpoint):
        message = "`auth: none` needs a server with a URL"
        raise StepFailure.of(EXPECT_REFUSAL, message, fix="Take it out.", blame=Blame.TEST)
    method, params = request_of(step)
    if method == "tools/call":
        session.require_allowed(as_words((params or {}).get("name")))
    try:
        target, options = without_credentials(target), OpenOptions(revision=session.revision)
        async with await connect(target, options, limits=session.limits, answers=session.answers) as client:
            exchange = await client.exchange(method, params, timeout=timeout)
    except WireError as error:
        if (exchange := error.exchange).status not in _REFUSALS:
            message = f"with no credentials, {exchange.asked or 'starting'} got {exchange.outcome}"
            fix = "Check that the server is up. It should refuse with HTTP 401."
            blame = Blame.SERVER if exchange.status else Blame.ENVIRONMENT
            raise StepFailure.of(EXPECT_REFUSAL, message, fix=fix, blame=blame) from None
    observed = _observed(method, exchange)
    observed.baselines = snapshots
    if step.expect is not UNSET:
        check_and_save(step, observed, saved, exchange)
    elif exchange.status not in _REFUSALS:
        message = f"with no credentials, {method} got {exchange.outcome}, expected HTTP 401 or 403"
        raise StepFailure.of(EXPECT_REFUSAL, message, exchange.subject)
    return observed


def _observed(method: str, exchange: Exchange) -> Observed:
    if exchange.http and exchange.status in _REFUSALS:
        challenge = exchange.http.headers.get("www-authenticate", "")
        return Observed(
            method, None, {"code": exchange.status, "message": f"HTTP {exchange.status} {challenge}"}
        )
    return Observed(method, exchange.result, exchange.error, exchange.duration)
