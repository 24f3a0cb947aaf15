"""One trial: its report, calls, cost, conversation and frames."""

from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, Response

from mcprig.actions.evals.regrade import Regrader
from mcprig.actions.history import detail_of
from mcprig.core.counts import Costs
from mcprig.core.documents import TrialDetail
from mcprig.core.evals import EvalOptions
from mcprig.core.jsonvalue import pretty
from mcprig.core.scores import column_of
from mcprig.core.transcript import Transcript, Usage
from mcprig.report.charts import bars_by_turn
from mcprig.store.attachments import attachments_of
from mcprig.store.history import opened
from mcprig.store.index import TrialIndex
from mcprig.store.records import RunHeader
from mcprig.web.routing import NotFound, PageRequest, action, page, url
from mcprig.web.runs.form import models_in
from mcprig.web.runs.lookup import header_of
from mcprig.web.runs.pages import MAX_TRIALS_PER_CELL
from mcprig.web.runs.starting import can_start_again

_TABS = {
    "report": "Report",
    "calls": "Tool calls",
    "cost": "Cost and tokens",
    "conversation": "Conversation",
    "frames": "Frames",
}
_MEDIA_TYPES = {".png": "image/png", ".webm": "video/webm"}
_FRAMES_PER_PAGE = 300


def _detail_in(index: TrialIndex, header: RunHeader, request: PageRequest) -> TrialDetail:
    if (trial := index.trial(header, request.raw("id"))) is None:
        raise NotFound(f"The run {header.id} has no such trial.")
    return detail_of(header.id, trial)


def _detail(request: PageRequest) -> TrialDetail:
    with opened(TrialIndex) as index:
        return _detail_in(index, header_of(index, request["run"]), request)


def _transcript(detail: TrialDetail) -> Transcript:
    return (detail.report and detail.report.transcript) or Transcript()


@page("/runs/{run}/trial/{tab}")
def trial(request: PageRequest) -> Response:
    with opened(TrialIndex) as index:
        header = header_of(index, request["run"])
        detail = _detail_in(index, header, request)
        siblings = index.trials_in(header, detail.result.case, column_of(detail.result), MAX_TRIALS_PER_CELL)
        next_problem = index.next_notable(header, detail.result.case)
    result, transcript, skip = detail.result, _transcript(detail), request.skip
    applies = {"calls": transcript.rounds, "conversation": transcript.rounds, "cost": detail.report}
    tabs = {tab: title for tab, title in _TABS.items() if applies.get(tab, True)}
    if request["tab"] not in tabs:
        raise NotFound("This trial has no such view.")
    file_names = [Path(path).name for path in result.files]
    return request.render(
        f"runs/trial_{request['tab']}.html",
        detail=detail,
        result=result,
        report=detail.report,
        transcript=transcript,
        tabs=tabs,
        siblings=siblings,
        next_problem=next_problem,
        is_editable=can_start_again(header) and Path(result.file or "").is_file(),
        is_running=header.is_running,
        is_regrade=bool(header.report and header.report.regrades),
        costs=Costs.of_trial(result),
        total=Usage.of((result.usage, result.judge_usage)),
        chart=bars_by_turn([turn.usage for turn in transcript.turns]),
        files={name: url(f"/runs/{detail.run}/file", id=result.id, name=name) for name in file_names},
        paging=(skip, _FRAMES_PER_PAGE, len(detail.trace) > skip + _FRAMES_PER_PAGE),
    )


@page("/runs/{run}/file")
def attachment(request: PageRequest) -> Response:
    detail = _detail(request)
    for path in attachments_of(detail.run, detail.result):
        if path.name == request["name"] and path.suffix in _MEDIA_TYPES:
            return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])
    raise NotFound("That file is no longer kept.")


@page("/runs/{run}/evidence.json")
def evidence(request: PageRequest) -> Response:
    return _download(pretty(_detail(request)) + "\n", "evidence.json")


@page("/runs/{run}/trace.jsonl")
def native_trace(request: PageRequest) -> Response:
    harness = _transcript(_detail(request)).harness
    if not (harness and harness.version):
        raise NotFound("Only a trial with an agent CLI has a native trace.")
    return _download(harness.trace, "trace.jsonl")


@action("/runs/{run}/regrade")
async def retry_evaluation(request: PageRequest) -> str:
    options = EvalOptions(judge=next(iter(models_in(request, "judge")), None))
    request.announce("Judging the trial again")
    regrader = await run_in_threadpool(Regrader, request["run"], options, request.raw("id"))
    report = await regrader.regrade(lambda event: None)
    return url(f"/runs/{report.run}/trial/report", id=request.raw("id"))


def _download(text: str, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="replace"), media_type="application/octet-stream", headers=headers)
