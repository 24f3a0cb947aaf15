"""One trial: its report, calls, cost, conversation and frames."""

from pathlib import Path

from starlette.responses import FileResponse, Response

from mcprig.actions.evals.regrade import Regrader
from mcprig.actions.history import detail_of
from mcprig.core.documents import TrialDetail
from mcprig.core.evals import EvalOptions
from mcprig.core.jsonvalue import pretty
from mcprig.core.transcript import Transcript, Usage
from mcprig.store.attachments import files_of
from mcprig.web.charts import bars_by_turn
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.run_form import models_in
from mcprig.web.run_pages import MOST_IN_A_CELL, header_of
from mcprig.web.state import reading_index

_TABS = {
    "report": "Report",
    "calls": "Tool calls",
    "cost": "Cost and tokens",
    "conversation": "Conversation",
    "frames": "Frames",
}
_MEDIA = {".png": "image/png", ".webm": "video/webm"}
_FRAMES_A_PAGE = 300


def _detail(asked: PageRequest) -> TrialDetail:
    with reading_index() as index:
        run = header_of(index, asked).id
        if (trial := index.trial(run, asked.raw("id"))) is None:
            raise NotFound(f"The run {run} has no such trial.")
    return detail_of(run, trial)


def _transcript(detail: TrialDetail) -> Transcript:
    return (detail.report and detail.report.transcript) or Transcript()


@page("/runs/{run}/trial/{tab}")
def trial(asked: PageRequest) -> Response:
    detail = _detail(asked)
    result, transcript, skip = detail.result, _transcript(detail), asked.number("skip", int) or 0
    applies = {"calls": transcript.rounds, "conversation": transcript.rounds, "cost": detail.report}
    tabs = {tab: title for tab, title in _TABS.items() if applies.get(tab, True)}
    if asked["tab"] not in tabs:
        raise NotFound("This trial has no such view.")
    with reading_index() as index:
        siblings = index.trials_in(
            detail.run, result.case, (result.agent or "", result.model or ""), MOST_IN_A_CELL
        )
    return asked.page(
        f"trial_{asked['tab']}.html",
        detail=detail,
        result=result,
        report=detail.report,
        transcript=transcript,
        tabs=tabs,
        siblings=siblings,
        total=Usage.of((result.usage, result.judge_usage)),
        chart=bars_by_turn([turn.usage for turn in transcript.turns]),
        files={
            Path(path).name: url(f"/runs/{detail.run}/file", id=result.id, name=Path(path).name)
            for path in result.files
        },
        paging=(skip, _FRAMES_A_PAGE, len(detail.trace) > skip + _FRAMES_A_PAGE),
    )


@page("/runs/{run}/file")
def kept_file(asked: PageRequest) -> Response:
    detail = _detail(asked)
    for path in map(Path, detail.result.files):
        is_ours = path.resolve().is_relative_to(files_of(detail.run).resolve()) and path.is_file()
        if path.name == asked["name"] and path.suffix in _MEDIA and is_ours:
            return FileResponse(path, media_type=_MEDIA[path.suffix])
    raise NotFound("That file is no longer kept.")


@page("/runs/{run}/evidence.json")
def evidence(asked: PageRequest) -> Response:
    return _download(pretty(_detail(asked)) + "\n", "evidence.json")


@page("/runs/{run}/trace.jsonl")
def native_trace(asked: PageRequest) -> Response:
    harness = _transcript(_detail(asked)).harness
    if not (harness and harness.version):
        raise NotFound("Only a trial with an agent CLI has a native trace.")
    return _download(harness.trace, "trace.jsonl")


@action("/runs/{run}/regrade")
async def retry_evaluation(asked: PageRequest) -> str:
    options = EvalOptions(judge=next(iter(models_in(asked, "judge")), None))
    report = await Regrader(asked["run"], options, asked.raw("id")).regrade(lambda event: None)
    return url(f"/runs/{report.run}/trial/report", id=asked.raw("id"))


def _download(text: str, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="replace"), media_type="application/octet-stream", headers=headers)
