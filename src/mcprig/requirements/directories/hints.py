"""Does each tool declare its hints, and are they true?"""

from mcprig.core.catalog import is_read_only
from mcprig.core.finding import Level
from mcprig.core.hints import DESTRUCTIVE, HINTS, READ_ONLY, HintComparison, HintStanding
from mcprig.core.jsonvalue import JsonObject, as_object, compact
from mcprig.core.target import command_of
from mcprig.core.text import count, some_of
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.profile import ForAPerson, NotChecked, Unmet, Unmets
from mcprig.rules.tool_definitions import ANNOTATIONS_CONSISTENT
from mcprig.rules.writes import READ_ONLY_HINT_TRUE


def says_whether_it_writes(candidate: Candidate) -> Unmets:
    for name, tool in candidate.tools().items():
        if not is_read_only(tool) and DESTRUCTIVE in _missing(tool):
            yield Unmet("it has neither readOnlyHint: true nor a destructiveHint", name)
    yield from candidate.restated(ANNOTATIONS_CONSISTENT.id, level=Level.ERROR)


def declares_all_three(candidate: Candidate) -> Unmets:
    for name, tool in candidate.tools().items():
        if missing := _missing(tool):
            yield Unmet(f"it does not set {', '.join(missing)} to true or false", name)
    yield from candidate.restated(ANNOTATIONS_CONSISTENT.id, level=Level.ERROR)


def _missing(tool: JsonObject) -> list[str]:
    declared = as_object(tool.get("annotations"))
    return [name for name in HINTS if not isinstance(declared.get(name), bool)]


def match_behaviour(candidate: Candidate, names: tuple[str, ...]) -> Unmets:
    """`names` are the hints that the directory reads."""
    candidate.tools()
    if not candidate.hints:
        is_ours = command_of(candidate.checked.server.target) is not None
        raise NotChecked("it needs --deep" + ", on a server that mcprig starts" * (not is_ours))
    found = candidate.checked.findings_of(READ_ONLY_HINT_TRUE.id)
    unknown, doubtful = [], []
    for tool in candidate.hints:
        hints = [each for each in tool.hints if each.name in names]
        own = [each for each in found if each.subject == tool.tool]
        if wrong := [each for each in hints if each.standing is HintStanding.CONTRADICTED]:
            fix = f"Set its annotations to {compact(tool.annotations)}, or stop it from doing that."
            yield Unmet(_difference(wrong), tool.tool, tool.tool, fix=fix, replaces=own)
        elif own:
            yield from (Unmet.restating(each, each.level) for each in own)
        elif harmless := list(filter(_seems_too_harmless, hints)):
            fix = "If that request changes or deletes something, correct the hint."
            yield Unmet(_difference(harmless), tool.tool, f"seems {tool.tool}", Level.WARNING, fix)
        read_only = next(each for each in hints if each.name == READ_ONLY)
        if read_only.supported is None or all(each.declared is None for each in hints):
            unknown.append(tool.tool)
        doubtful += [
            f"{each.name} of {tool.tool}" for each in hints if each.standing is HintStanding.DOUBTFUL
        ]
    doubt = f"The evidence points the other way, and proves nothing, for {some_of(doubtful)}."
    if unknown:
        raise NotChecked(
            f"nothing contradicts them, but {len(unknown):,} of {count(len(candidate.hints), 'tool')} had no "
            f"hint that evidence could confirm: {some_of(unknown)}" + f". {doubt}" * bool(doubtful)
        )
    if doubtful:
        raise ForAPerson(doubt)


def _seems_too_harmless(hint: HintComparison) -> bool:
    """A hint that errs this way lets a host run the tool without asking."""
    is_harmless = (hint.name, hint.declared) in ((READ_ONLY, True), (DESTRUCTIVE, False))
    return is_harmless and hint.standing is HintStanding.DOUBTFUL


def _difference(hints: list[HintComparison]) -> str:
    claims = " and ".join(f"{each.name}: {compact(each.declared)}" for each in hints)
    return f"it declares {claims}, but {', and '.join(dict.fromkeys(each.evidence for each in hints))}"
