"""MCP Workbench's own JSON."""

import asyncio

from msgspec import structs

from mcprig.actions.inspect import inspect
from mcprig.actions.run import PreparedRun
from mcprig.core.documents import Inspection
from mcprig.core.errors import UsageError
from mcprig.core.events import Event, Listener, TrialFinished
from mcprig.core.evidence import AssertionResults
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.protocol import Era
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import redactor_for
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.planning.spec_run import RunOptions
from mcprig.specs.workbench import API_VERSION


async def introduction(
    server: Server, limits: Limits, listener: Listener, stop: asyncio.Event | None = None
) -> tuple[Inspection, JsonObject | None]:
    inspection = await inspect(
        structs.replace(server, era=Era.LEGACY), RunSettings(limits=limits), listener, stop
    )
    if (found := inspection.server) is None:
        return inspection, None
    return inspection, {
        "protocolVersion": found.protocol,
        "serverCapabilities": found.capabilities,
        "serverInfo": {"name": found.name, "version": found.version}
        | ({"title": found.title} if found.title else {}),
        **({"serverInstructions": found.instructions} if found.instructions else {}),
        "clientCapabilities": {},
    }


class WorkbenchRun:
    def __init__(self, path: str, options: RunOptions) -> None:
        """A spec that is `given` may be a native one."""
        self._prepared = PreparedRun([path], options)
        self._spec, *others = self._prepared.specs.values()
        if others or not (self._spec.is_workbench or options.given):
            raise UsageError(f"it is not one file with apiVersion: {API_VERSION}. Use `mcprig run`.", path)
        self._counts_snapshots = options.update_snapshots
        self._snapshots = 0

    async def execute(
        self, listener: Listener, stop: asyncio.Event | None = None
    ) -> tuple[Report, JsonObject | None]:
        """There is no RunReport if the server could not be reached."""
        report, told = await self.execute_whatever_comes(listener, stop)
        return report, told if report.servers or told["skipped"] == told["total"] > 0 else None

    async def execute_whatever_comes(
        self, listener: Listener, stop: asyncio.Event | None = None
    ) -> tuple[Report, JsonObject]:
        entries, redactor = (
            iter(self._spec.source.document.get("tests", ())),
            redactor_for(self._prepared.servers.values()).for_reports,
        )
        tests: list[JsonObject] = []

        def collect(event: Event) -> None:
            if isinstance(event, TrialFinished):  # Workbench's come in the file's order
                tests.append(
                    redactor.data(
                        self._test(next(entries), event) if self._spec.is_workbench else _native_test(event)
                    )
                )
            listener(event)

        report = await self._prepared.execute(collect, stop)
        statuses = [test["status"] for test in tests]
        if set(statuses) == {"skipped"}:
            report.notes.append("no test ran, which is not a pass. MCP Workbench would exit 0.")
        counts = {
            key: statuses.count(key.removesuffix("s")) for key in ("passed", "failed", "skipped", "errors")
        }
        totals = {
            "total": len(tests),
            "durationMs": round(report.duration_ms),
            "snapshotsUpdated": self._snapshots,
        }
        return report, {**counts, **totals, "tests": tests}

    def _test(self, entry: JsonObject, event: TrialFinished) -> JsonObject:
        result, assertions = event.result, entry.get("assert") or []
        judged = next((record for record in event.evidence if isinstance(record, AssertionResults)), None)
        test: JsonObject = {"testId": entry["id"]} | (
            {"description": entry["description"]} if entry.get("description") else {}
        )
        results: list[JsonObject] = []
        if judged:
            self._snapshots += event.snapshots_written * self._counts_snapshots
            for assertion, failure in zip(assertions, judged.failures, strict=True):
                details = {
                    key: value
                    for key, value in (failure or {}).items()
                    if value is not None or key == "actual"
                }
                results.append({"assertion": assertion, "passed": failure is None, **details})
        elif result.verdict is not Verdict.SKIPPED:
            unchecked = f"there is no answer to check: {result.reason}"
            results += [
                {"assertion": assertion, "passed": False, "message": unchecked} for assertion in assertions
            ]
        has_result = judged is not None and judged.exchange.result is not None
        for finding in event.findings if judged else ():
            if finding.level is Level.ERROR and not finding.rule.startswith("expect-"):
                message = f"{finding.message}. MCP Workbench does not check this. {finding.fix}"
                results.append(
                    {
                        "assertion": {"kind": "rule", "label": finding.rule},
                        "passed": False,
                        "message": message,
                    }
                )
        is_bad = result.verdict not in (Verdict.PASSED, Verdict.SKIPPED)
        test["status"] = ("failed" if results else "error") if is_bad else result.verdict.value
        test["durationMs"] = round(result.duration_ms)
        if judged and has_result:
            test["rawResult"] = judged.exchange.result
        elif judged or is_bad:
            test["error"] = (
                f"{judged.exchange.method} got {judged.exchange.outcome}" if judged else result.reason
            )
        return test | {"assertionResults": results}


def _native_test(event: TrialFinished) -> JsonObject:
    result = event.result
    status = "error" if result.verdict is Verdict.INCONCLUSIVE else result.verdict.value
    missed = [
        {"assertion": {"kind": each.rule}, "passed": False, "message": each.message}
        | ({"diff": each.diff} if each.diff else {})
        for each in event.findings
        if each.level is Level.ERROR and not each.suppressed
    ]
    test = {"testId": result.id.partition("::")[2], "status": status, "durationMs": round(result.duration_ms)}
    return test | ({"error": result.reason} if status == "error" else {}) | {"assertionResults": missed}
