"""Reads mcprig's own spec format, and refuses every mistake that can be seen before anything runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType, structs, to_builtins

from mcprig.core.client_script import ClientScript, sampling_result, with_modes
from mcprig.core.errors import did_you_mean
from mcprig.core.gate import CATALOG, CHECK
from mcprig.core.jsonvalue import JsonObject, as_list, compact
from mcprig.core.plan import DEFAULT_SERVER, SuiteConfig, TestCase
from mcprig.core.results import FORMAT, newer_format
from mcprig.core.steps import STEP_KEYS, Step
from mcprig.core.target import is_url
from mcprig.core.templates import ENV, TRIAL_ID, fill, references
from mcprig.core.upstream import SpecUpstream, UpstreamEntry
from mcprig.specs.app_keys import APP_KEYS, injection_problems, order_problems, view_problems, with_test_keys
from mcprig.specs.eval_keys import (
    AGENT_ONLY_KEYS,
    SpecProblem,
    agent_problems,
    eval_settings_of,
    merge_agent_settings,
    merge_tool_overrides,
    models_of,
)
from mcprig.specs.expect_checks import listening_problems, nested_problems, regex_problems
from mcprig.specs.gate_keys import gate_cases
from mcprig.specs.lines import Place
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec, SpecServer
from mcprig.specs.spelling import typing_slips, with_digits
from mcprig.specs.step_checks import command_problems, service_problems, step_problems
from mcprig.specs.step_slips import StepSlips
from mcprig.specs.syntax import ClientEntry, MatrixEntry, ServerEntry, SpecHeader, TestEntry
from mcprig.specs.upstream_keys import GivenUpstream, entry_of, upstream_problems

_HOOKS = ("setup", "before_each", "after_each", "teardown")
_MODEL_KEYS = ("ask", "rubric", "ui", "criteria", "judge_prompt", *AGENT_ONLY_KEYS)


def read_native(source: SpecSource, needs_tests: bool = True) -> Spec:
    document = source.document
    has_gate = any(document.get(key) not in (None, False, []) for key in (CHECK, CATALOG))
    return _Reader(source).read(has_tests=(needs_tests and not has_gate) or bool(document.get("tests")))


class _Reader:
    def __init__(self, source: SpecSource) -> None:
        self._source = source
        self._folder = source.path.parent
        self._has_references = "${" in source.text
        self._may_use_models = any(key in source.text for key in _MODEL_KEYS)
        self._may_use_apps = any(key in source.text for key in APP_KEYS)
        self._server_names: list[str] = []
        self._slips = StepSlips(source)

    def read(self, has_tests: bool) -> Spec:
        source = self._source
        document = with_digits(source, source.document, source.as_typed, SpecHeader)
        raw = {key: value for key, value in document.items() if not key.startswith("x-")}
        if isinstance(version := raw.get("version"), int) and version > FORMAT:
            raise source.error(newer_format(version, source.path).message, ["version"])
        header = source.convert(raw if has_tests else raw | {"tests": [None]}, SpecHeader)
        source.raise_first(typing_slips(source), ())
        servers = self._servers(header)
        self._server_names = list(servers)
        variables: dict[str, Place] = {}
        self._check_services(header, raw, (), variables)
        self._collect_variables(raw.get("client"), ("client",), set(), variables)
        saved = {TRIAL_ID}
        for hook in _HOOKS:
            # Tests and later hooks see the values that `setup` and `before_each` save.
            known = saved if hook in ("setup", "before_each") else set(saved)
            self._check_steps(getattr(header, hook), raw.get(hook), (hook,), known, variables)
        upstream = self._upstream(header.upstream, raw, (), saved, variables)
        suite = SuiteConfig(
            file=source.path.as_posix(),
            snapshots=str(self._folder / "__snapshots__" / source.path.stem),
            timeout=header.timeout,
            isolate=header.isolate == "test",
            is_repeatable=header.repeatable,
            services=header.services,
            evals=eval_settings_of(header, source.path),
            **{hook: getattr(header, hook) for hook in _HOOKS},
        )
        spec = Spec(
            source=source,
            suite=suite,
            servers=servers,
            script=self._script(header.client) or ClientScript(),
            tests=[],
            gates=gate_cases(header, source, list(servers)),
            tools=suite.evals.overrides.policy,
            variables=variables,
            models=models_of(header, self._folder),
            matrix=header.matrix or MatrixEntry(),
        )
        for index, entry in enumerate(header.tests if has_tests else ()):
            for test in self._tests_in(entry, index):
                spec.tests.append(self._test(test, index, saved, spec))
        refuse_duplicates(spec)
        if "upstream" in source.text:
            spec.suite = structs.replace(suite, upstream=self._whole_upstream(upstream, spec))
        return spec

    def _upstream(
        self,
        given: GivenUpstream | UnsetType,
        raw: JsonObject,
        place: Place,
        saved: set[str],
        variables: dict[str, Place],
    ) -> UpstreamEntry | None:
        if given is UNSET:
            return None
        place = (*place, "upstream")
        self._source.raise_first(upstream_problems(given, self._folder), place)
        self._source.raise_first(nested_problems(given, ()), place)
        self._collect_variables(raw["upstream"], place, saved, variables)
        return entry_of(given, self._folder)

    def _whole_upstream(self, own: UpstreamEntry | None, spec: Spec) -> SpecUpstream | None:
        if not (entries := list(filter(None, [own, *(case.upstream for case in spec.tests)]))):
            return None
        names = (name for _, name in references(to_builtins([each.entry for each in spec.servers.values()])))
        folder = self._folder / "__cassettes__" / self._source.path.stem
        return SpecUpstream(
            entry=own or UpstreamEntry(),
            cassettes=str(folder) if any(entry.cassette for entry in entries) else None,
            tests=tuple(case.id for case in spec.tests),
            documents=tuple(dict.fromkeys(entry.openapi for entry in entries if entry.openapi)),
            lets_out=any(entry.passed for entry in entries),
            variables=tuple(dict.fromkeys(name.removeprefix(ENV) for name in names if name.startswith(ENV))),
        )

    def _servers(self, header: SpecHeader) -> dict[str, SpecServer]:
        if header.server is not None and header.servers:
            raise self._source.error("give either `server` or `servers`", ["servers"])
        servers = {}
        for name, given in ({DEFAULT_SERVER: header.server} if header.server else header.servers).items():
            place = ("server",) if header.server else ("servers", name)
            if isinstance(given, str):
                given = ServerEntry(url=given) if is_url(given) else ServerEntry(command=given)
            self._source.raise_first(_server_problems(given), place)
            servers[name] = SpecServer(given, place)
        return servers

    def _tests_in(self, entry: Any, index: int) -> Iterator[Any]:
        source, place = self._source, ("tests", index)
        typed = source.as_typed["tests"][index]
        if type(entry) is not dict or "cases" not in entry:
            yield with_digits(source, entry, typed, TestEntry, place)
        elif typed == entry:
            yield from self._expand_cases(entry, index)
        else:
            rows = zip(self._expand_cases(entry, index), self._expand_cases(typed, index), strict=True)
            yield from (with_digits(source, *row, TestEntry, place) for row in rows)

    def _expand_cases(self, entry: JsonObject, index: int) -> Iterator[JsonObject]:
        """Yields a test with `cases` once for each row, with the row's values filled in."""
        rows = self._source.convert({"cases": entry["cases"]}, TestEntry, ("tests", index)).cases or []
        template = {key: value for key, value in entry.items() if key != "cases"}
        used = {name for _, name in references(template)}
        for number, row in enumerate(rows):
            if unused := [column for column in row if column not in used]:
                message = f"the column {unused[0]!r} is never used.{did_you_mean(unused[0], used)}"
                raise self._source.error(message, ("tests", index, "cases", number, unused[0]))
            test: JsonObject = fill(template, defaultdict(lambda: UNSET, row).__getitem__, final=False)
            for key in ("name", "id"):
                if key in test and test[key] == template[key]:
                    test[key] = f"{test[key]} [{number + 1}]"
            yield test

    def _test(self, raw: Any, index: int, saved: set[str], spec: Spec) -> TestCase:
        source, place = self._source, ("tests", index)
        entry = source.convert(raw, TestEntry, place)
        if (name := entry.id if entry.name is None else entry.name) is None:
            raise source.error("a test needs a `name`", place)
        case = TestCase(
            id=str(name if entry.id is None else entry.id),
            name=str(name),
            line=source.lines.test_lines[index],
            index=index,
            steps=entry.steps or (entry,),
            is_inline=entry.steps is None,
            has_references=self._has_references and "${" in compact(raw),
            tags=entry.tags or (),
            skip=_reason(entry.skip, "skipped in the spec"),
            xfail=_reason(entry.xfail, "expected to fail"),
            timeout=entry.timeout,
            server=entry.server,
            script=self._script(entry.client),
            is_anonymous=entry.auth is not None,
            needs_sandbox=entry.sandbox,
            services=entry.services or (),
            setup=entry.setup or (),
            teardown=entry.teardown or (),
        )
        if self._may_use_apps:
            self._source.raise_first(order_problems(entry), place)
            case.steps, case.has_app = with_test_keys(entry), any(step.app for step in case.steps)
        if self._may_use_models:  # the `inject` of a test with an app is not an agent's
            self._add_models(case, structs.replace(entry, inject=None) if case.has_app else entry, spec)
        for key, reason in (("skip", case.skip), ("xfail", case.xfail)):
            if reason and reason.lower() in ("no", "n", "off", "false"):
                message = f"`{key}: {reason}` is text, which counts as a reason. Write `{key}: false`."
                raise source.error(message, (*place, key))
        variables: dict[str, Place] = {}
        known = set(saved)
        if entry.client and entry.client.elicitation and entry.client.elicitation.modes:
            message = "a connection declares its `modes` once, so they go under the file's `client`"
            raise source.error(message, (*place, "client", "elicitation", "modes"))
        if entry.services or entry.client:
            self._check_services(entry, raw, place, variables)
            self._collect_variables(raw.get("client"), (*place, "client"), set(), variables)
        if entry.setup:
            self._check_steps(entry.setup, raw["setup"], (*place, "setup"), known, variables, entry.server)
        if entry.steps is None:
            self._check_step(entry, raw, place, known, variables, None)
        elif misplaced := next((key for key in STEP_KEYS if key in raw and key != "viewport"), None):
            raise source.error(
                f"a test with `steps` has `{misplaced}` inside one of them", (*place, misplaced)
            )
        else:
            if case.has_app:
                source.raise_first(injection_problems(entry), place)
                self._collect_variables(raw.get("inject"), (*place, "inject"), known, variables)
            self._check_steps(entry.steps, raw["steps"], (*place, "steps"), known, variables, entry.server)
        if case.is_anonymous:
            for number, step in enumerate(case.steps):
                inner = place if case.is_inline else (*place, "steps", number)
                source.raise_first(listening_problems(step, "`auth: none`"), inner)
        if not any(step.uses_server for step in case.steps):
            raise source.error("the test never speaks to the server, so it checks nothing of it", place)
        if entry.teardown:
            self._check_steps(
                entry.teardown, raw["teardown"], (*place, "teardown"), known, variables, entry.server
            )
        case.upstream = self._upstream(entry.upstream, raw, place, known, variables)
        if variables:
            spec.test_variables[case.id] = variables
        return case

    def _add_models(self, case: TestCase, entry: TestEntry, spec: Spec) -> None:
        self._source.raise_first(agent_problems(entry, case.steps), ("tests", case.index))
        case.has_agent = any(step.ask for step in case.steps)
        case.has_judge = any(step.expect and step.expect.needs_a_judge for step in case.steps)
        case.agent = merge_agent_settings(spec.suite.evals.agent, entry)
        case.overrides = merge_tool_overrides(spec.suite.evals.overrides, entry)

    def _check_steps(
        self,
        steps: Sequence[Step],
        raw: Any,
        place: Place,
        known: set[str],
        variables: dict[str, Place],
        server: str | None = None,
    ) -> None:
        for index, step in enumerate(steps):
            if place[-1] != "steps" and (step.ask or (step.expect and step.expect.needs_a_judge)):
                raise self._source.error(f"a step of `{place[-1]}` cannot use a model", (*place, index))
            if place[-1] != "steps" and (step.app or step.uses_open_app):
                raise self._source.error(f"a step of `{place[-1]}` cannot use an app", (*place, index))
            if step.inject and not (step.app or step.uses_open_app):
                message = "a step's `inject` is for an app's calls. For an agent, put it in the test."
                raise self._source.error(message, (*place, index, "inject"))
            self._check_step(step, raw[index], (*place, index), known, variables, server)

    def _check_step(
        self,
        step: Step,
        raw: Any,
        place: Place,
        known: set[str],
        variables: dict[str, Place],
        server: str | None,
    ) -> None:
        self._source.raise_first(step_problems(step), place)
        self._source.raise_first(self._slips.problems(step, raw, known), place)
        if self._may_use_apps:
            self._source.raise_first(view_problems(step), place)
        name, names = step.server or server, self._server_names
        if name not in names if name else len(names) > 1 and step.is_request:
            problem = (
                f"there is no server {name!r}.{did_you_mean(name, names)}" if name else "say which `server`."
            )
            raise self._source.error(f"{problem} The spec has: {', '.join(names)}", (*place, "server"))
        if raw.get("expect") == {}:
            raise self._source.error(
                "`expect` is empty. Leave it out to check only that it succeeds.", (*place, "expect")
            )
        if self._has_references:
            keys = STEP_KEYS if step.ask else (*STEP_KEYS, "inject")
            self._collect_variables({key: raw[key] for key in keys if key in raw}, place, known, variables)
        known.update(step.save or ())

    def _check_services(
        self, entry: SpecHeader | TestEntry, raw: JsonObject, place: Place, variables: dict[str, Place]
    ) -> None:
        for index, service in enumerate(entry.services or ()):
            self._source.raise_first(service_problems(service), (*place, "services", index))
        self._collect_variables(as_list(raw.get("services")), (*place, "services"), set(), variables)

    def _collect_variables(
        self, raw: Any, place: Place, known: set[str], variables: dict[str, Place]
    ) -> None:
        if not self._has_references:
            return
        for inner, name in references(raw):
            if name.startswith(ENV):
                variables.setdefault(name.removeprefix(ENV), (*place, *inner))
            elif name not in known:
                hint = (
                    did_you_mean(name, known)
                    or f" Write ${{env:{name}}} for a variable, or $${{ for a plain ${{."
                )
                raise self._source.error(f"no earlier step saves {name!r}.{hint}", (*place, *inner))

    def _script(self, client: ClientEntry | None) -> ClientScript | None:
        if client is None:
            return None
        roots = [
            _root(root, self._folder)
            if isinstance(root, str)
            else {"uri": root.uri} | ({"name": root.name} if root.name else {})
            for root in client.roots or ()
        ]
        answer = client.elicitation and structs.replace(client.elicitation, modes=None)
        modes = client.elicitation.modes if client.elicitation else None
        return ClientScript(
            roots=None if client.roots is None else roots,
            sampling=None if client.sampling is None else sampling_result(client.sampling),
            elicitation={"action": "accept"} | to_builtins(answer) if answer else None,
            capabilities=with_modes(modes) | client.capabilities,
            info=client.info,
        )


def _server_problems(entry: ServerEntry) -> Iterator[SpecProblem]:
    is_started = entry.command or entry.object
    if sum(map(bool, (entry.command, entry.object, entry.config, entry.url and not is_started))) != 1:
        yield (), "a server has exactly one of `command`, `object`, `url` and `config`"
    if entry.ready and not (entry.command and entry.url):
        yield ("ready",), "`ready` goes with a `command` that is reached at a `url`"
    if entry.ready and entry.ready.log:
        yield from regex_problems(entry.ready.log, ("ready", "log"))
    if (auth := entry.auth) and not bool(auth.client_id) == bool(auth.client_secret) != bool(auth.bearer):
        yield ("auth",), "`auth` has either `bearer`, or `client_id` and `client_secret`"
    if entry.command:
        yield from command_problems(entry.command, ())


def _root(given: str, folder: Path) -> JsonObject:
    if "://" in given or "${" in given:
        return {"uri": given}
    path = (folder / given).resolve()
    return {"uri": path.as_uri(), "name": path.name}


def _reason(given: bool | str, default: str) -> str | None:
    return default if given is True else given or None


def refuse_duplicates(spec: Spec) -> None:
    first = {case.id: case for case in spec.gates}
    for case in spec.tests:
        if (earlier := first.setdefault(case.id, case)) is not case:
            what = "key" if earlier.gate else "test"
            message = f"the {what} on line {earlier.line} has the id {case.id!r} too. Give one another `id`."
            raise spec.source.error(message, ("tests", case.index))
