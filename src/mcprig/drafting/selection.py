"""Chooses the drafts to keep: those that the user asked for, and that no test has yet."""

from fnmatch import fnmatchcase

from msgspec import convert

from mcprig.core.catalog import ListKind
from mcprig.core.errors import UsageError
from mcprig.core.protocol import SUBJECT_PARAM
from mcprig.core.steps import Step, request_of
from mcprig.drafting.drafts import DraftTest
from mcprig.specs.spec import Spec

GROUPS = {
    "tools": (ListKind.TOOLS,),
    "resources": (ListKind.RESOURCES, ListKind.TEMPLATES),
    "prompts": (ListKind.PROMPTS,),
}


def uncovered(drafts: list[DraftTest], spec: Spec | None) -> list[DraftTest]:
    """Returns the drafts whose tool, resource or prompt no test of the spec uses yet."""
    steps = (step for case in spec.tests for step in case.steps) if spec else ()
    covered = {target_of(step) for step in steps if step.is_request}

    def is_covered(draft: DraftTest) -> bool:
        method, subject = target_of(convert(draft.step, Step))
        if draft.kind is ListKind.TEMPLATES and draft.subject:
            start = draft.subject.partition("{")[0]
            return any(other == method and name.startswith(start) for other, name in covered)
        return (method, subject) in covered

    return [draft for draft in drafts if not is_covered(draft)]


def target_of(step: Step) -> tuple[str, str]:
    method, params = request_of(step)
    return method, str((params or {}).get(SUBJECT_PARAM.get(method, ""), ""))


def includes_group(group: str, include: tuple[str, ...], exclude: tuple[str, ...]) -> bool:
    """`include` and `exclude` take the three groups, and globs on names."""
    return group not in exclude and (group in include or not include or not GROUPS.keys() >= set(include))


def includes_draft(draft: DraftTest, include: tuple[str, ...], exclude: tuple[str, ...]) -> bool:
    group = next(group for group, kinds in GROUPS.items() if draft.kind in kinds)

    def matches(globs: tuple[str, ...]) -> bool:
        subject = draft.subject
        return group in globs or any(subject and fnmatchcase(subject, glob) for glob in globs)

    return (not include or matches(include)) and not matches(exclude)


def refuse_unmatched(drafts: list[DraftTest], include: tuple[str, ...]) -> None:
    """A misspelt name would otherwise read as a server with nothing in it, or a spec that lacks nothing."""
    for glob in include:
        if glob not in GROUPS and not any(includes_draft(draft, (glob,), ()) for draft in drafts):
            raise UsageError(
                f"--include: {glob!r} is not tools, resources or prompts, and fits no name in those lists"
            )
