"""Adding, editing and deleting one test."""

from starlette.responses import Response

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import digest
from mcprig.core.text import one_line
from mcprig.specs.ask_test import AskTest
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.schema_form import json_in
from mcprig.web.suite_pages import suite_named

_FIRST_TEXT = (
    "- name: a new test\n  call: tool_name\n  with: {}\n  expect:\n    text: {contains: something}\n"
)


@page("/suite/test")
def test_form(asked: PageRequest) -> Response:
    suite, id = suite_named(asked.state, asked["file"]), asked.raw("test")
    if id and all(case.id != id for case in suite.cases):
        raise NotFound(f"{suite.name} has no test {id}.")
    index = suite.index_of(id) if id else None
    if index is not None:
        form = suite.form_of(index)
    elif suggested := asked.state.suggested.get(suite.name):
        form = suggested.tests.get(asked.number("suggestion", int) or 0, AskTest())
    else:
        form = AskTest()
    return asked.page(
        "test.html",
        suite=suite,
        form=None if suite.format == "Workbench" else form,
        text=_FIRST_TEXT if index is None else suite.text_of(index),
        rows=sum(case.index == index for case in suite.cases),
        seen=None if index is None else digest(suite.tests[index]),
    )


@action("/suite/test")
async def save_test(asked: PageRequest) -> str:
    suite = suite_named(asked.state, asked["file"])
    index = suite.index_of(asked.raw("test"), asked["seen"]) if asked["test"] else None
    if asked["as"] == "text":
        suite.put_text(index, asked.raw("text"))
    else:
        suite.put_form(index, _form_in(asked))
    if (suggested := asked.state.suggested.get(suite.name)) and suggested.tests.pop(
        asked.number("suggestion", int) or 0, None
    ):
        return url("/suite/suggestions", file=suite.name)
    return url("/suite", file=suite.name)


@action("/suite/test/delete")
async def delete_test(asked: PageRequest) -> str:
    suite = suite_named(asked.state, asked["file"])
    suite.remove(suite.index_of(asked.raw("test"), asked["seen"]))
    return url("/suite", file=suite.name)


def _form_in(asked: PageRequest) -> AskTest:
    arguments = json_in(asked["arguments"] or "{}", "arguments")
    if not isinstance(arguments, dict) or not all(isinstance(each, dict) for each in arguments.values()):
        raise UsageError('arguments are by tool, as in {"get_time": {"timezone": "Asia/Tokyo"}}')
    if not asked["prompt"]:
        raise UsageError("a test needs a prompt")
    return AskTest(
        name=asked["name"] or one_line(asked["prompt"], 70),
        prompt=asked["prompt"],
        must_call=asked.names("must_call"),
        arguments=arguments,
        must_not_call=asked.names("must_not_call"),
        mentions=asked.lines("mentions"),
        flow=list(filter(None, map(str.strip, asked["flow"].split(",")))),
        rubric=asked["rubric"],
        threshold=asked.number("threshold", float, 0, 1),
    )
