"""The keys of a native spec that are about models: read, laid over one another, and checked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import UNSET, convert, structs, to_builtins

from mcprig.core.errors import did_you_mean
from mcprig.core.evals import AgentSettings, ErrorInjection, EvalSettings, ModelEntry, ToolOverrides
from mcprig.core.policy import ToolPolicy
from mcprig.core.steps import ABOUT_AN_AGENT, FOR_THE_JUDGE, ON_A_VIEW, CriterionEntry, Step
from mcprig.judge.criteria import BUILT_IN
from mcprig.specs.syntax import JudgeEntry, SpecHeader, TestEntry

Fault = tuple[tuple[str | int, ...], str]
ONLY_WITH_AN_AGENT = ("agent", "tools", "stubs", "inject")
_ON_AN_ANSWER = (
    *ABOUT_AN_AGENT,
    *FOR_THE_JUDGE,
    "text",
    "data",
    "exact",
    "paths",
    "schema",
    "max_seconds",
    "snapshot",
)


def settings_of(header: SpecHeader, path: Path) -> EvalSettings:
    judge = header.judge or JudgeEntry()
    return EvalSettings(
        agent=agent_over(AgentSettings(), header),
        stand=stand_over(ToolOverrides(), header),
        judge=judge.model,
        threshold=judge.threshold,
        recordings=recordings_beside(path),
    )


def recordings_beside(path: Path) -> str:
    return str(path.parent / "__recordings__" / path.stem)


def agent_over(below: AgentSettings, holder: SpecHeader | TestEntry) -> AgentSettings:
    return structs.replace(below, **to_builtins(holder.agent or {}))


def stand_over(below: ToolOverrides, holder: SpecHeader | TestEntry) -> ToolOverrides:
    inject = {
        tool: ErrorInjection(error=each) if isinstance(each, str) else each
        for tool, each in (holder.inject or {}).items()
    }
    return structs.replace(
        below,
        policy=convert(to_builtins(holder.tools or {}), ToolPolicy).over(below.policy),
        hidden=below.hidden.union(holder.tools.hide if holder.tools else ()),
        overlays=below.overlays | (holder.tools.describe if holder.tools else {}),
        stubs=below.stubs | (holder.stubs or {}),
        inject=below.inject | inject,
    )


def models_of(header: SpecHeader, folder: Path) -> dict[str, ModelEntry]:
    models = {}
    for name, given in header.models.items():
        provider, _, model = given.partition(":") if isinstance(given, str) else ("", "", "")
        entry = models[name] = (
            ModelEntry(provider=provider, model=model or None) if isinstance(given, str) else given
        )
        if entry.provider == "scripted" and entry.model:
            entry.model = str(folder / entry.model)
    return models


def expectation_faults(step: Step) -> Iterator[Fault]:
    if (expect := step.expect) is UNSET:
        return
    for key in to_builtins(expect):
        if step.ask and key not in _ON_AN_ANSWER:
            yield ("expect", key), f"`{key}` is about a request, and cannot go with `ask`"
        if key in (*ABOUT_AN_AGENT, "ui") and not (
            step.ask or (key in ON_A_VIEW and (step.app or step.is_gesture))
        ):
            yield ("expect", key), f"`{key}` is about an agent, and goes with `ask`"
    if expect.threshold is not UNSET and not expect.needs_a_judge:
        yield ("expect", "threshold"), "`threshold` goes with `rubric`, `criteria` or `judge_prompt`"
    given = expect.criteria or {}
    for name, entry in (given if isinstance(given, dict) else dict.fromkeys(given)).items():
        if name not in BUILT_IN and not (entry.rubric if isinstance(entry, CriterionEntry) else entry):
            hint = did_you_mean(name, BUILT_IN) or f" The built-in ones are: {', '.join(BUILT_IN)}."
            yield ("expect", "criteria", name), f"the criterion {name!r} needs a rubric.{hint}"
        if name in ("rubric", "ui") and getattr(expect, name):
            yield ("expect", "criteria", name), f"that name is taken by `{name}`"


def agent_faults(entry: TestEntry, steps: Sequence[Step]) -> Iterator[Fault]:
    if not any(step.ask for step in steps):
        yield from (((key,), f"`{key}` goes with `ask`") for key in ONLY_WITH_AN_AGENT if getattr(entry, key))
    elif entry.auth:
        yield ("auth",), "`auth: none` cannot go with `ask`"
    elif steps[-1].ask and not entry.skip and not any(step.expect and step.ask for step in steps):
        yield (
            (),
            "nothing is expected of the agent, so the test checks nothing. Add `expect`, or a step after it.",
        )
