"""Adding, editing and deleting one test."""

from starlette.responses import Response

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import digest
from mcprig.core.text import one_line
from mcprig.specs.ask_test import AskTest
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.server.schema_form import json_in
from mcprig.web.suites.pages import suite_named

_NEW_TEST_YAML = (
    "- name: a new test\n  call: tool_name\n  with: {}\n  expect:\n    text: {contains: something}\n"
)


@page("/suite/test")
def test_form(request: PageRequest) -> Response:
    suite, id = suite_named(request.state, request["file"]), request.raw("test")
    if id and all(case.id != id for case in suite.cases):
        raise NotFound(f"{suite.name} has no test {id}.")
    index = suite.index_of(id) if id else None
    if index is not None:
        form = suite.form_of(index)
    elif suggested := request.state.unsaved.suggested.get(suite.name):
        form = suggested.tests.get(request.number("suggestion", int) or 0, AskTest())
    else:
        form = AskTest()
    return request.render(
        "suites/test.html",
        suite=suite,
        form=None if suite.format == "Workbench" else form,
        text=_NEW_TEST_YAML if index is None else suite.text_of(index),
        rows=sum(case.index == index for case in suite.cases),
        seen_digest=None if index is None else digest(suite.tests[index]),
    )


@action("/suite/test")
async def save_test(request: PageRequest) -> str:
    suite = suite_named(request.state, request["file"])
    index = suite.index_of(request.raw("test"), request["seen"]) if request["test"] else None
    if request["as"] == "text":
        suite.put_text(index, request.raw("text"))
    else:
        suite.put_form(index, _form_in(request))
    suggested = request.state.unsaved.suggested.get(suite.name)
    if suggested and suggested.tests.pop(request.number("suggestion", int) or 0, None):
        return url("/suite/suggestions", file=suite.name)
    return url("/suite", file=suite.name)


@action("/suite/test/delete")
async def delete_test(request: PageRequest) -> str:
    suite = suite_named(request.state, request["file"])
    suite.remove(suite.index_of(request.raw("test"), request["seen"]))
    return url("/suite", file=suite.name)


def _form_in(request: PageRequest) -> AskTest:
    arguments = json_in(request["arguments"] or "{}", "arguments")
    if not isinstance(arguments, dict) or not all(isinstance(each, dict) for each in arguments.values()):
        raise UsageError('arguments are by tool, as in {"get_time": {"timezone": "Asia/Tokyo"}}')
    if not request["prompt"]:
        raise UsageError("a test needs a prompt")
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
