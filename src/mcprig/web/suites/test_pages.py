"""Adding, editing and deleting one test, in a form or as YAML."""

from contextlib import suppress

from msgspec import structs
from starlette.responses import Response

from mcprig.actions.suites import ChangedMeanwhile, EditableSpec
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import digest
from mcprig.specs.ask_test import AskTest
from mcprig.specs.writer import item_text
from mcprig.web.routing import ErrorWithLink, NotFound, PageRequest, action, page, say, url
from mcprig.web.suites.pages import masks_for, suite_named
from mcprig.web.suites.state import SuggestedTests, UnsavedEdit
from mcprig.web.suites.test_form import form_in

_NEW_CALL = "- name: a new test\n  call: tool_name\n  with: {}\n  expect:\n    text: {contains: something}\n"
_NEW_PROMPT = "- name: ''\n  ask: ''\n"


@page("/suite/test")
def test_form(request: PageRequest) -> Response:
    suite, id = suite_named(request.state, request["file"]), request.raw("test")
    index = next((case.index for case in suite.cases if case.id == id), None)
    saved = "" if index is None else suite.text_of(index)
    seen = "" if index is None else digest(suite.tests[index])
    edit = request.state.unsaved.edit(suite.name, request["edit"]) or _begun(request, suite, index, seen)
    masks = masks_for(request.state, suite.name, saved, edit.text)
    return request.render(
        "suites/test.html",
        suite=suite,
        id="" if index is None else id,
        form=edit.form and edit.form.with_texts(masks.hide),
        text=masks.hide(edit.text),
        can_switch=suite.format == "native"
        and (index is None or bool(request["edit"] or suite.form_of(index))),
        rows=sum(case.index == index for case in suite.cases),
        seen_digest=seen,
        conflict=masks.hide(saved) if edit.seen != seen else None,
    )


def _begun(request: PageRequest, suite: EditableSpec, index: int | None, seen: str) -> UnsavedEdit:
    """The test before anything is typed."""
    wants_text = request["as"] == "text" or suite.format == "Workbench"
    if index is not None:
        form = None if wants_text and suite.format != "Moka" else suite.form_of(index)
        return UnsavedEdit(suite.name, "" if form else suite.text_of(index), seen, form)
    if request["test"]:
        raise NotFound(f"{suite.name} has no test {request['test']}.")
    if request["suggestion"]:
        if (test := _waiting(request).tests.get(request["suggestion"])) is None:
            raise NotFound("That suggestion has been accepted or dropped.")
        return UnsavedEdit(suite.name, item_text(test), seen, AskTest.from_native(test))
    if wants_text and suite.format != "Moka":
        return UnsavedEdit(suite.name, _NEW_CALL, seen)
    return UnsavedEdit(suite.name, "", seen, AskTest())


@action("/suite/test/switch")
async def switch_view(request: PageRequest) -> str:
    suite = suite_named(request.state, request["file"])
    edit = _edit_in(request, suite)
    if edit.form is None and edit.text.strip() in ("", _NEW_CALL.strip()):
        return _address(request, structs.replace(edit, text="", form=AskTest()))
    if edit.form is None:
        if (form := suite.form_of_text(edit.text)) is None:
            raise UsageError(
                "The form holds one `ask:` prompt with plain expectations, and cannot hold this test. "
                "Go on as YAML."
            )
        return _address(request, structs.replace(edit, form=form))
    text = edit.text
    if not text and request["test"]:
        with suppress(ChangedMeanwhile):  # the next page says so
            text = suite.text_of(suite.index_of(request.raw("test")))
    return _address(
        request, structs.replace(edit, text=suite.text_with_form(text or _NEW_PROMPT, edit.form), form=None)
    )


@action("/suite/test")
async def save_test(request: PageRequest) -> str:
    suite = suite_named(request.state, request["file"])
    edit = _edit_in(request, suite)
    try:
        index = suite.index_of(request.raw("test"), edit.seen) if request["test"] else None
    except ChangedMeanwhile as error:
        raise ErrorWithLink(str(error), "Show both", _address(request, edit)) from None
    if edit.form is None:
        suite.put_text(index, edit.text)
    elif not edit.form.prompt:
        raise UsageError("a test needs a prompt")
    elif edit.text and suite.format == "native":
        suite.put_text(index, suite.text_with_form(edit.text, edit.form))
    else:
        suite.put_form(index, edit.form)
    was_suggested = _waiting(request).tests.pop(request["suggestion"], None)
    return url("/suite/suggestions" if was_suggested else "/suite", file=suite.name)


@action("/suite/test/delete")
async def delete_test(request: PageRequest) -> Response:
    suite, id = suite_named(request.state, request["file"]), request.raw("test")
    try:
        suite.remove(suite.index_of(id, request["seen"]))
    except ChangedMeanwhile:
        message = f"The test {id!r} has been changed or removed meanwhile, so it was not deleted."
        raise ErrorWithLink(message, "Show the suite", url("/suite", file=suite.name)) from None
    return say(f"Deleted {id}", url("/suite", file=suite.name))


def _waiting(request: PageRequest) -> SuggestedTests:
    return request.state.unsaved.suggested.get(request["file"], SuggestedTests())


def _edit_in(request: PageRequest, suite: EditableSpec) -> UnsavedEdit:
    masks = masks_for(request.state, suite.name)

    def restore(text: str) -> str:
        return masks.restore(text, suite.source.text)

    form = None if request["as"] == "text" else form_in(request).with_texts(restore)
    return UnsavedEdit(suite.name, restore(request.raw("text")), request["seen"], form)


def _address(request: PageRequest, edit: UnsavedEdit) -> str:
    id = request.state.unsaved.keep(edit)
    return url(
        "/suite/test", file=edit.file, test=request.raw("test"), suggestion=request["suggestion"], edit=id
    )
