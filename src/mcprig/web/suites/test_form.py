"""Parses the form of an `ask:` test. Whether the test is sound is decided when its spec is read."""

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import load_json
from mcprig.core.text import one_line
from mcprig.specs.ask_test import AskTest
from mcprig.web.routing import PageRequest


def form_in(request: PageRequest) -> AskTest:
    try:
        arguments = load_json(request["arguments"] or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Arguments is not valid JSON: {error}") from None
    if not isinstance(arguments, dict) or not all(isinstance(each, dict) for each in arguments.values()):
        raise UsageError('Arguments are by tool, as in {"get_time": {"timezone": "Asia/Tokyo"}}')
    return AskTest(
        name=request["name"] or one_line(request["prompt"], 70),
        prompt=request["prompt"],
        must_call=request.names("must_call"),
        arguments=arguments,
        must_not_call=request.names("must_not_call"),
        mentions=request.lines("mentions"),
        flow=list(filter(None, map(str.strip, request["flow"].split(",")))),
        rubric=request["rubric"],
        threshold=request.number("threshold", float, 0, 1),
    )
