"""Runs and inspects as MCP Workbench does, and reports in its JSON."""

import asyncio

from msgspec import structs

from mcprig.actions.inspect import inspect
from mcprig.actions.listeners import on_each_trial
from mcprig.actions.run import PreparedRun
from mcprig.core.documents import Inspection
from mcprig.core.errors import UsageError
from mcprig.core.events import Listener, TrialFinished
from mcprig.core.evidence import AssertionResults
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.limits import Limits
from mcprig.core.protocol import Era
from mcprig.core.results import Report, Verdict
from mcprig.core.secrets import redactor_for
from mcprig.core.settings import RunSettings
from mcprig.core.target import Server
from mcprig.planning.run_options import RunOptions
from mcprig.specs.workbench import API_VERSION


async def inspect_as_workbench(
    server: Server, limits: Limits, listener: Listener, stop: asyncio.Event | None = None
) -> tuple[Inspection, JsonObject | None]:
    legacy = structs.replace(server, era=Era.LEGACY)
    inspection = await inspect(legacy, RunSettings(limits=limits), listener, stop)
    if (identity := inspection.server) is None:
        return inspection, None
    return inspection, {
        "protocolVersion": identity.protocol,
        "serverCapabilities": identity.capabilities,
        "serverInfo": {"name": identity.name, "version": identity.version}
        | ({"title": identity.title} if identity.title else {}),
        **({"serverInstructions": identity.instructions} if identity.instructions else {}),
        "clientCapabilities": {},
    }


class WorkbenchRun:
    def __init__(self, path: str, options: RunOptions) -> None:
        """A spec that `options` holds already parsed may be a native one."""
        self._prepared = PreparedRun([path], options)
        self._spec, *others = self._prepared.specs.values()
        if others or not (self._spec.is_workbench or options.parsed_spec):
            raise UsageError(f"it is not one file with apiVersion: {API_VERSION}. Use `mcprig run`.", path)
        self._counts_snapshots = options.update_snapshots
        self._snapshots = 0

    async def execute(
        self, listener: Listener, stop: asyncio.Event | None = None
    ) -> tuple[Report, JsonObject | None]:
        """Returns None in place of Workbench's JSON if the server could not be reached."""
        report, document = await self.execute_with_json(listener, stop)
        return report, document if report.servers or document["skipped"] == document["total"] > 0 else None

    async def execute_with_json(
        self, listener: Listener, stop: asyncio.Event | None = None
    ) -> tuple[Report, JsonObject]:
        entries = iter(self._spec.source.document.get("tests", ()))  # Workbench's tests finish in this order
        redactor = redactor_for(self._prepared.servers.values()).for_reports
        tests: list[JsonObject] = []

        def collect(trial: TrialFinished) -> None:
            test = self._test(next(entries), trial) if self._spec.is_workbench else _native_test(trial)
            tests.append(redactor.data(test))

        report = await self._prepared.execute(on_each_trial(collect, listener), stop)
        statuses = [test["status"] for test in tests]
        if set(statuses) == {"skipped"}:
            report.notes.append("no test ran, which is not a pass. MCP Workbench would exit 0.")
        return report, {
            **{
                key: statuses.count(key.removesuffix("s"))
                for key in ("passed", "failed", "skipped", "errors")
            },
            "total": len(tests),
            "durationMs": round(report.duration_ms),
            "snapshotsUpdated": self._snapshots,
            "tests": tests,
        }

    def _test(self, entry: JsonObject, event: TrialFinished) -> JsonObject:
        result, assertions = event.result, entry.get("assert") or []
        checked = next((record for record in event.evidence if isinstance(record, AssertionResults)), None)
        test: JsonObject = {"testId": entry["id"]}
        if entry.get("description"):
            test["description"] = entry["description"]
        results: list[JsonObject] = []
        if checked:
            self._snapshots += event.snapshots_written * self._counts_snapshots
            for assertion, failure in zip(assertions, checked.failures, strict=True):
                fields = (failure or {}).items()
                details = {key: value for key, value in fields if value is not None or key == "actual"}
                results.append({"assertion": assertion, "passed": failure is None, **details})
            for finding in event.findings:
                if finding.level is Level.ERROR and not finding.rule.startswith("expect-"):
                    message = f"{finding.message}. MCP Workbench does not check this. {finding.fix}"
                    results.append(_failure({"kind": "rule", "label": finding.rule}, message))
        elif result.verdict is not Verdict.SKIPPED:
            unchecked = f"there is no answer to check: {result.reason}"
            results += (_failure(assertion, unchecked) for assertion in assertions)
        has_failed = result.verdict not in (Verdict.PASSED, Verdict.SKIPPED)
        test["status"] = ("failed" if results else "error") if has_failed else result.verdict.value
        test["durationMs"] = round(result.duration_ms)
        if checked and checked.exchange.result is not None:
            test["rawResult"] = checked.exchange.result
        elif checked:
            test["error"] = f"{checked.exchange.method} got {checked.exchange.outcome}"
        elif has_failed:
            test["error"] = result.reason
        return test | {"assertionResults": results}


def _failure(assertion: JsonObject, message: str) -> JsonObject:
    return {"assertion": assertion, "passed": False, "message": message}


def _native_test(event: TrialFinished) -> JsonObject:
    result = event.result
    status = "error" if result.verdict is Verdict.INCONCLUSIVE else result.verdict.value
    failed = [
        _failure({"kind": finding.rule}, finding.message) | ({"diff": finding.diff} if finding.diff else {})
        for finding in event.findings
        if finding.level is Level.ERROR and not finding.suppressed
    ]
    test = {"testId": result.id.partition("::")[2], "status": status, "durationMs": round(result.duration_ms)}
    is_unexplained = status == "error" or (status == "failed" and not failed)  # as by a warning under strict
    return test | ({"error": result.reason} if is_unexplained else {}) | {"assertionResults": failed}
