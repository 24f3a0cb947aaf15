"""A suite's file as text, which is how one that does not load is mended or deleted."""

from difflib import unified_diff

from starlette.responses import Response

from mcprig.actions.suite_text import SuiteText
from mcprig.actions.suites import ChangedMeanwhile
from mcprig.web.routing import ErrorWithLink, PageRequest, action, page, say, url
from mcprig.web.suites.pages import masks_for, require_existing
from mcprig.web.suites.state import UnsavedEdit


def _file_in(request: PageRequest) -> SuiteText:
    return SuiteText(request["file"], request.state.unsaved.drafts.get(request["file"]))


@page("/suite/file")
def file_text(request: PageRequest) -> Response:
    edit = request.state.unsaved.edit(request["file"], request["edit"])
    if not edit:  # an edit outlives its file
        require_existing(request.state, request["file"])
    file = _file_in(request)
    masks = masks_for(request.state, file.name, file.text, edit.text if edit else "")
    saved = "" if file.is_too_large else masks.hide(file.text)
    typed = masks.hide(edit.text) if edit else saved
    problem = None if edit else file.problem()
    changes = unified_diff(saved.split("\n"), typed.split("\n"), lineterm="")
    return request.render(
        "suites/file.html",
        file=file,
        text=typed,
        problem=problem and masks.redact(problem.message),
        line=problem and problem.line,
        has_masks=not edit and saved != file.text,
        conflict=edit and "\n".join(["- in the file now, + in your text", *list(changes)[2:]]),
    )


@action("/suite/file")
async def save_file(request: PageRequest) -> Response:
    state, file = request.state, _file_in(request)
    text = masks_for(state, file.name).restore(request.raw("text"), file.text)
    try:
        copy = file.save(text, request["seen"], keeps_copy=bool(request["overwrites"]))
    except ChangedMeanwhile as error:
        both = url("/suite/file", file=file.name, edit=state.unsaved.keep(UnsavedEdit(file.name, text, "")))
        raise ErrorWithLink(str(error), "Show both", both) from None
    state.unsaved.drafts.pop(file.name, None)
    kept = f" The version before is in {copy.as_posix()}." if copy else ""
    if SuiteText(file.name).problem():
        return say(f"Saved, but it does not load yet.{kept}", url("/suite/file", file=file.name))
    return say(f"Saved {file.name}.{kept}", url("/suite", file=file.name))


@action("/suite/delete")
async def delete_suite(request: PageRequest) -> str:
    unsaved = request.state.unsaved
    require_existing(request.state, request["file"])
    file = _file_in(request)
    kept = file.discard(request["seen"]).as_posix() if file.exists else None
    unsaved.suggested.pop(file.name, None)
    unsaved.drafts.pop(file.name, None)
    return url("/suites", kept=kept)
