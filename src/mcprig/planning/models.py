"""Which models a run uses, and the sessions that its `ask:` tests become."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import structs, to_builtins

from mcprig.agents.naming import SEARCH, cli_named
from mcprig.core.errors import UsageError
from mcprig.core.evals import (
    BUILTIN,
    IN_PROCESS,
    MANUAL,
    NO_MODEL,
    UNKNOWN_MODEL,
    EvalOptions,
    EvalVariant,
    ModelEntry,
    RecordMode,
)
from mcprig.core.plan import SessionPlan, TestCase
from mcprig.core.policy import ToolPolicy
from mcprig.core.protocol import LEGACY, Era
from mcprig.core.target import Endpoint, Server, command_of, with_command
from mcprig.core.templates import ENV, references
from mcprig.core.transcript import Usage
from mcprig.models.providers import (
    KEY_VARIABLES,
    SCRIPTED,
    ModelAccess,
    access_for,
    detected_model,
    entry_named,
)
from mcprig.models.recordings import recording_infos
from mcprig.sandbox.bubblewrap import bubblewrap
from mcprig.specs.model_script import read_script
from mcprig.specs.spec import Spec

if TYPE_CHECKING:
    from mcprig.models.budget import Budget
    from mcprig.models.model import ModelPool

_MAX_TRIALS = 1_000_000


class ModelSelection:
    def __init__(self, options: EvalOptions, runs_remotely: bool = False) -> None:
        self._options, self._runs_remotely = options, runs_remotely
        self._entries: dict[str, ModelEntry | None] = {}
        self._known: list[ModelEntry] = []  # whether this run uses them or not
        self.notes: list[str] = []
        self.accesses: dict[str, ModelAccess] = {}

    def add(self, name: str | None, known: Mapping[str, ModelEntry] = {}) -> str:
        """Adds a model and returns its label in the pool. With no name, the API keys that are set decide."""
        name = name or self._options.default_model or detected_model()
        entry = entry_named(name, known) if name else None
        label, copies = name or NO_MODEL, 1
        while self._entries.setdefault(label, entry) != entry:  # two files mean different things by it
            copies += 1
            label = f"{name} ({copies})"
        if label not in self.accesses:
            access = access_for(label, entry, self._options.overrides)
            if access.provider == SCRIPTED and not access.setup_problem:
                access = structs.replace(access, script=read_script(Path(access.model)))
            self.accesses[label] = access
        return label

    def model_pool(self, budget: "Budget | None" = None) -> "ModelPool":
        from mcprig.models.budget import Budget
        from mcprig.models.model import ModelPool
        from mcprig.models.prices import cost_of
        from mcprig.models.provider_client import load_sdk

        options = self._options
        is_replay = options.record_mode is RecordMode.REPLAY
        for access in self.accesses.values():
            if is_replay or access.setup_problem:
                continue
            load_sdk(access)
            if options.max_cost is not None and cost_of(Usage(input_tokens=1), access) is None:
                raise UsageError(
                    f"--max-cost needs a price, and none is known for {access.label}. Give one with "
                    "--price IN,OUT or under `models`, or cap the run with --max-total-tokens."
                )
        return ModelPool(self.accesses, budget or Budget(options.max_cost, options.max_total_tokens))

    def without_keys(self, server: Server) -> Server:
        """A server that inherits our environment gets a model's key only if it is passed by name."""
        named = (
            name
            for entry in (*self._entries.values(), *self._known)
            for _, name in references(to_builtins(entry and [entry.api_key, entry.headers]))
        )
        keys = frozenset((*KEY_VARIABLES, *(name.removeprefix(ENV) for name in named)))
        target = with_command(server.target, withheld=keys) if command_of(server.target) else server.target
        return structs.replace(server, target=target)

    def sessions(
        self,
        spec: Spec,
        file_session: SessionPlan,
        servers: Mapping[str, Server],
        tools: ToolPolicy,
        default: ToolPolicy,
    ) -> Iterator[SessionPlan]:
        """The file's scripted tests stay together. Each trial with an agent gets a session of its own."""
        options, suite = self._options, file_session.suite
        assert suite is not None
        cases = file_session.tests
        self._known += spec.models.values()
        if options.is_disabled:
            cases = [
                structs.replace(case, skip=case.skip or "it needs a model") if case.needs_a_model else case
                for case in cases
            ]
        if not any(case.needs_a_model and not case.skip for case in cases):
            yield structs.replace(file_session, cases=tuple(cases))
            return
        agent_cases = [
            self._with_options(case, tools, default) for case in cases if case.has_agent and not case.skip
        ]
        scripted = tuple(case for case in cases if not case.has_agent or case.skip)
        is_replay = options.record_mode is RecordMode.REPLAY
        recorded = list(recording_infos(Path(suite.evals.recordings))) if is_replay else []
        replayed = [each.model for each in recorded if each.model]
        names: Sequence[str | None] = options.models or spec.matrix.models or replayed or (None,)
        judges = [options.judge, suite.evals.judge, *(each.judge for each in recorded)]
        runs = options.runs or max([spec.matrix.runs, *(each.repeat for each in recorded)])
        agents = list(options.agents or spec.matrix.agents or [BUILTIN]) if agent_cases else []
        agents = _with_search(agents, options.tool_search)
        models = [self.add(name, spec.models) for name in names] if set(agents) - {MANUAL} else []
        if MANUAL in agents:
            judges += (*names, "")
        named_judge = next((name for name in judges if name is not None), None)
        needs_judge = named_judge is not None and any(case.has_judge for case in cases)
        settings = structs.replace(
            suite.evals,
            judge=self.add(named_judge, spec.models) if needs_judge else None,
            threshold=suite.evals.threshold if options.threshold is None else options.threshold,
        )
        if scripted:
            has_judge = any(case.has_judge and not case.skip for case in scripted)
            judge = settings.judge or (self.add(names[0], spec.models) if has_judge else None)
            judged_suite = structs.replace(suite, evals=structs.replace(settings, judge=judge))
            yield structs.replace(file_session, cases=scripted, suite=judged_suite)
        suite = structs.replace(suite, evals=settings)
        variants = self._variants(agents, list(dict.fromkeys(models)), runs, len(agent_cases))
        used = [servers[name] for name in suite.servers.values()]
        for case in agent_cases:
            is_alone = _must_be_alone(case, used)
            for variant in variants:
                offer = _revision_of(variant.agent)  # a step before the prompt must open in the agent's era
                yield structs.replace(
                    file_session,
                    era=Era.LEGACY if offer else None,
                    offer=offer,
                    id=f"{file_session.case_id(case.id)} [{variant}]",
                    cases=(case,),
                    suite=suite,
                    variant=variant,
                    is_alone=is_alone or variant.agent == MANUAL,
                )

    def _variants(self, agents: list[str], models: list[str], runs: int, tests: int) -> list[EvalVariant]:
        self._require_runnable(agents)
        wanted = [
            (agent, model) for agent in agents for model in ([UNKNOWN_MODEL] if agent == MANUAL else models)
        ]
        incompatible = {pair: reason for pair in wanted if (reason := self._incompatibility(*pair))}
        pairs = [pair for pair in wanted if pair not in incompatible]
        for (agent, model), reason in incompatible.items():
            if not (any(agent == other for other, _ in pairs) and any(model == other for _, other in pairs)):
                raise UsageError(
                    f"{reason}. Name a model for each agent, or give the model's `api` under `models`."
                )
            if (note := f"left out: {reason}") not in self.notes:
                self.notes.append(note)
        if len(pairs) * runs * tests > _MAX_TRIALS:
            raise UsageError(f"that is over {_MAX_TRIALS:,} trials. Lower --runs.")
        return [EvalVariant(agent, model, repeat + 1) for agent, model in pairs for repeat in range(runs)]

    def _incompatibility(self, agent: str, model: str) -> str | None:
        if (cli := cli_named(agent)) is None:
            return None
        agent_apis, model_apis = cli.adapter.apis, self.accesses[model].apis
        if set(agent_apis) & set(model_apis):
            return None
        speaks, offers = " or ".join(agent_apis), " or ".join(model_apis)
        return f"{agent} speaks only the {speaks} API, and {model} only {offers}"

    def _require_runnable(self, agents: list[str]) -> None:
        if self._options.record_mode is not RecordMode.OFF and set(agents) - set(IN_PROCESS):
            raise UsageError(
                "--record and --replay are for the built-in agent: a CLI's requests differ every time"
            )
        if self._options.sandboxes_agents and not self._runs_remotely and any(map(cli_named, agents)):
            try:
                bubblewrap()
            except UsageError as error:
                raise UsageError(
                    f"{error.message}. Or give --no-sandbox, to run agents unconfined."
                ) from None

    def _with_options(self, case: TestCase, tools: ToolPolicy, default: ToolPolicy) -> TestCase:
        options, agent, overrides = self._options, case.agent, case.overrides
        assert agent is not None
        assert overrides is not None
        return structs.replace(
            case,
            agent=structs.replace(
                agent,
                timeout=options.agent_timeout or agent.timeout,
                system=options.system or agent.system,
                max_turns=options.max_turns or agent.max_turns,
            ),
            overrides=structs.replace(overrides, policy=tools.over(overrides.policy).over(default)),
        )


def _with_search(agents: Sequence[str], search: str) -> list[str]:
    suffixes = {"off": [""], "on": [SEARCH], "both": ["", SEARCH]}[search]
    expanded = []
    for agent in agents:
        cli = cli_named(agent)
        can_search = cli and cli.adapter.can_search and not cli.has_tool_search
        expanded += [agent + suffix for suffix in suffixes] if can_search else [agent]
    return list(dict.fromkeys(expanded))


def _revision_of(agent: str) -> str | None:
    cli = cli_named(agent)
    return cli.adapter.revision if cli else LEGACY[-1] if agent == MANUAL else None


def _must_be_alone(case: TestCase, servers: list[Server]) -> bool:
    """Whether another trial could disturb the state that this test checks, or need the same port."""
    targets = [server.target for server in servers]
    checks_state = any(not step.ask for step in dropwhile(lambda step: not step.ask, case.steps))
    has_own_state = all((command := command_of(target)) and command.sandbox for target in targets)
    takes_a_port = any(
        isinstance(target, Endpoint) and target.launch and urlsplit(target.url).port for target in targets
    )
    return bool(case.services) or takes_a_port or (checks_state and not has_own_state)
