"""Spec files and the check, with each trial as a test of the client's runner."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from mcprig.actions import check as checking
from mcprig.actions.run import PreparedRun
from mcprig.bridge.advice import advice
from mcprig.bridge.failures import as_shown
from mcprig.bridge.options import camel_case, options_from, target_from
from mcprig.bridge.scopes import FileScope
from mcprig.core.errors import UsageError
from mcprig.core.evals import EvalOptions, RecordMode
from mcprig.core.finding import Finding
from mcprig.core.hosts import HOSTS
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.policy import ToolMode, ToolPolicy
from mcprig.core.results import Report, TrialResult, Verdict
from mcprig.core.settings import RunSettings
from mcprig.core.text import one_line
from mcprig.planning.run_options import RunOptions
from mcprig.planning.selection import TestSelection
from mcprig.planning.settings import settings_from
from mcprig.report.wording import as_plain_text, headline, notable_findings, summary_line, trial_name
from mcprig.testing.targets import ConnectOptions, require_known, revision_for, server_for, settings_for

METHODS = ("specs", "check")
_FOR_A_SPECS_SERVER = ("protocol", "timeout", "startupTimeout", "maxMessageMb", "strict", "ignore")
_ONLY_FOR_A_CLIENT = ("roots", "sampling", "elicitation", "elicitation_modes", "upstream")


class _SharedOptions(Struct, kw_only=True, rename="camel"):
    tools: ToolMode | None = None
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    baseline: str | None = None

    def settings(self, options: ConnectOptions) -> RunSettings:
        tools = ToolPolicy(mode=self.tools, allow=self.allow, deny=self.deny)
        base = structs.replace(
            settings_for(options), tools=tools, protocol=revision_for(options.get("protocol"))
        )
        return settings_from({"baseline": self.baseline}, base)


class _SpecsOptions(_SharedOptions, kw_only=True):
    tags: tuple[str, ...] = ()
    keyword: str | None = None
    models: tuple[str, ...] = ()
    evals: bool = True
    replay: bool = False
    update_snapshots: bool = False


class _CheckingOptions(_SharedOptions, kw_only=True):
    deep: bool = False
    hosts: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()


async def specs(
    scope: FileScope, paths: list[str], options: JsonObject, target: JsonObject | None = None
) -> list[JsonObject]:
    own, rest = _split(options, _SpecsOptions, _CONNECT_NAMES if target else _FOR_A_SPECS_SERVER)
    given = target and target_from(scope, target)
    connecting = options_from(scope, given, rest)
    mode = RecordMode.REPLAY if own.replay else RecordMode.OFF
    run = RunOptions(
        server=server_for(given, connecting) if given else None,
        selection=TestSelection(keyword=own.keyword, tags=own.tags),
        settings=own.settings(connecting),
        update_snapshots=own.update_snapshots,
        evals=EvalOptions(models=own.models, is_disabled=not own.evals, record_mode=mode),
    )
    return _as_tests(await PreparedRun(paths, run).execute(lambda event: None))


async def check(scope: FileScope, target: JsonObject, options: JsonObject) -> list[JsonObject]:
    own, rest = _split(options, _CheckingOptions, _CONNECT_NAMES)
    require_known(dict.fromkeys(own.hosts), list(HOSTS), "host")
    given = target_from(scope, target)
    connecting = options_from(scope, given, rest)
    asked = checking.CheckOptions(
        settings=own.settings(connecting),
        hosts=own.hosts,
        probes=own.probes,
        shows_apps=connecting.get("apps", False),
        deep=own.deep,
    )
    return _as_tests(await checking.check(server_for(given, connecting), asked, lambda event: None))


_CONNECT_NAMES = [
    camel_case(name) for name in ConnectOptions.__annotations__ if name not in _ONLY_FOR_A_CLIENT
]


def _split(options: JsonObject, kind: type[Any], others: Sequence[str]) -> tuple[Any, JsonObject]:
    require_known(options, [*kind.__struct_encode_fields__, *others], "option")
    try:
        own = msgspec.convert(options, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"an option is not valid: {error}") from None
    return own, {name: value for name, value in options.items() if name in others}


def _as_tests(report: Report) -> list[JsonObject]:
    """The last is about the run as a whole, since a run can fail though no trial has."""
    findings = notable_findings(report)
    tests = [
        _as_test(each, [found for found in findings if each.id in found.trials]) for each in report.results
    ]
    summary = "\n".join([f"{headline(report)}  {summary_line(report)}", *report.notes])
    has_failed = any(each["failure"] for each in tests)
    failure = _failure([each for each in findings if not (each.trials and has_failed)], summary)
    whole = {"name": "the run as a whole", "group": None, "skipped": False}
    return [*tests, whole | {"failure": None if report.verdict is Verdict.PASSED else failure}]


def _as_test(result: TrialResult, findings: list[Finding]) -> JsonObject:
    name, is_skipped = trial_name(result), result.verdict is Verdict.SKIPPED
    failure = None
    if not is_skipped and result.verdict is not Verdict.PASSED:
        is_explained = findings and result.verdict is Verdict.FAILED
        failure = _failure(findings, None if is_explained else f"{result.verdict}: {result.reason}")
    return {
        "name": as_shown(
            one_line(f"{name} ({advice(result.reason)})" if is_skipped and result.reason else name, 300)
        ),
        "group": as_shown(result.file or result.protocol or "") or None,
        "skipped": is_skipped,
        "failure": failure,
    }


def _failure(findings: list[Finding], first: str | None) -> str:
    return as_shown("\n\n".join(filter(None, [first, *map(as_plain_text, findings)])), findings)
