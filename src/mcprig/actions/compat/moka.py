"""`moka test`: a run of a moka.json, reported in Moka's own JSON."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from mcprig.actions.listeners import on_each_trial
from mcprig.actions.run import PreparedRun
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject, as_object, is_number, objects_in
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import Report, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.transcript import Transcript
from mcprig.planning.run_options import RunOptions
from mcprig.specs.files import read_json
from mcprig.specs.moka import MokaFile
from mcprig.specs.source import SpecSource


def find_config(given: str | None) -> Path:
    if named := given or os.environ.get("MOKA_CONFIG"):
        return Path(named)
    if found := next(filter(Path.is_file, (Path("moka.json"), Path.home() / ".moka/config.json")), None):
        return found
    raise UsageError("there is no moka.json here. Name the file.")


def read_baseline(path: Path) -> dict[str, float]:
    """Returns each model's pass rate."""
    rows = objects_in(as_object(read_json(path)).get("summary"))
    if not rows or not all(is_number(row.get("passed")) and is_number(row.get("total")) for row in rows):
        raise UsageError("it is not the output of `moka test --json`", str(path))
    return {str(row.get("llmId")): row["passed"] / row["total"] for row in rows if row["total"]}


class MokaRun:
    def __init__(
        self, path: Path, workspace: str | None, models: Sequence[str], runs: int, tools: str
    ) -> None:
        self.file = file = MokaFile(SpecSource(path), workspace)
        if not file.config.llms:
            raise UsageError("it has no model under `llms`", str(path))
        ids = tuple(dict.fromkeys(file.llm_named(name).id for name in models))
        evals = EvalOptions(models=ids, runs=runs)
        settings = RunSettings(tools=ToolPolicy(mode=ToolMode(tools)))
        options = RunOptions(settings=settings, evals=evals, workspace=workspace)
        self._prepared = PreparedRun([str(path)], options)
        if self._prepared.models is None:
            raise UsageError("no test of the workspace expects anything", str(path))
        self._header = {"workspace": file.workspace.id, "toolMode": tools, "runs": runs}
        self._servers = {server.id: server.name or server.id for server in file.servers}

    async def execute(
        self, listener: Listener, stop: asyncio.Event | None = None
    ) -> tuple[Report, JsonObject]:
        results: list[JsonObject] = []

        def collect(trial: TrialFinished) -> None:
            if trial.result.agent:
                results.append(self._result(trial))

        report = await self._prepared.execute(on_each_trial(collect, listener), stop)
        for result in results:
            result["runId"] = report.run
        summary = [
            _summary(score.model, [each for each in results if each["llmId"] == score.model])
            for score in report.models
        ]
        rate = sum(each["passed"] for each in results) / len(results) if results else 0
        return report, self._header | {"passRate": rate, "summary": summary, "results": results}

    def _result(self, trial: TrialFinished) -> JsonObject:
        result, usage = trial.result, trial.result.usage
        transcript = (trial.evaluation and trial.evaluation.transcript) or Transcript()
        has_passed = result.verdict is Verdict.PASSED
        errors = [finding.message for finding in trial.findings if finding.level is Level.ERROR]
        row: JsonObject = {
            "testId": result.case.partition("::")[2],
            "llmId": result.model,
            "run": result.repeat,
            "passed": has_passed,
            "reasons": [] if has_passed else errors or [result.reason],
            "calls": [
                {"tool": use.name, "server": self._servers.get(use.server or ""), "input": use.arguments}
                for use in transcript.calls
            ],
            "text": "".join(each.answer or "" for each in transcript.rounds),
            "durationMs": round(result.duration_ms),
        }
        if usage and not usage.estimated:
            row["usage"] = {
                "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens,
                "totalTokens": usage.total_tokens,
            }
        if result.verdict in (Verdict.ERROR, Verdict.INCONCLUSIVE):
            row["error"] = result.reason
        return row


def _summary(model: str, results: list[JsonObject]) -> JsonObject:
    tokens = [each["usage"]["totalTokens"] for each in results if "usage" in each]
    return {
        "llmId": model,
        "passed": sum(each["passed"] for each in results),
        "total": len(results),
        "avgMs": round(sum(each["durationMs"] for each in results) / len(results)),
    } | ({"avgTokens": round(sum(tokens) / len(tokens))} if tokens else {})
