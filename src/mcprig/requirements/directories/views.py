"""What the directories ask of an app that only a browser can show."""

from collections.abc import Iterator

from mcprig.core.app_evidence import AppActivity, ViewMeasurement
from mcprig.core.apps import CLAUDE_INLINE_HEIGHT, Profile
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.text import quote, some_of
from mcprig.requirements.directories.apps import tools_with_apps
from mcprig.requirements.directories.candidate import Candidate
from mcprig.requirements.profile import NotChecked, Unmet, Unmets
from mcprig.rules.views import FITS

_NEAR_MISS = 0.9  # some pairs of Claude's own colours have a little under 4.5 to 1


def _measurements(candidate: Candidate, host: Profile = "claude") -> Iterator[tuple[str, ViewMeasurement]]:
    """Raises `NotChecked` at its end if a tool's view was not measured in every appearance."""
    tools = tools_with_apps(candidate, host)
    if not candidate.shows_apps:
        raise NotChecked("it needs --apps")
    shown = {each.tool: each for each in candidate.checked.records(AppActivity) if each.profile == host}
    unseen = []
    for name in tools:
        views = [each for each in shown[name].measurements if not each.is_blank] if name in shown else []
        yield from ((name, view) for view in views)
        unseen += [name] * ({view.name for view in views} != {"light", "dark", "phone"})
    if unseen:
        raise NotChecked(f"no view with data was shown of {some_of(unseen)}")


def works_in_the_host(candidate: Candidate, host: Profile) -> Unmets:
    """The rules about apps have reported each fault, and this names the tools."""
    faults: dict[str | None, dict[str, None]] = {}
    for trial in candidate.checked.trials:
        for each in trial.findings if trial.result.name.endswith(f" in emulated {host}") else ():
            if each.level is Level.ERROR and each.blame is Blame.SERVER and not each.suppressed:
                faults.setdefault(each.subject, {})[each.rule] = None
    for tool, rules in faults.items():
        yield Unmet(f"its app breaks {some_of(list(rules))}", tool)
    list(_measurements(candidate, host))


def fits_inline(candidate: Candidate) -> Unmets:
    reported = set()
    for tool, view in _measurements(candidate):
        if view.height > CLAUDE_INLINE_HEIGHT and (tool, "tall") not in reported:
            reported.add((tool, "tall"))
            level = Level.WARNING if view.name == "phone" else None  # the guidelines give no figure for one
            message = f"at a width of {view.width} px it is {view.height} px tall"
            yield Unmet(message, tool, "tall", level, replaces=_about_fit(candidate, tool, "clipped"))
        if view.scroller and (tool, "scrolls") not in reported:
            reported.add((tool, "scrolls"))
            fix = "Let it grow, or show it in fullscreen. On a phone, a swipe scrolls the conversation."
            yield Unmet(f"{view.scroller} scrolls up and down inside it", tool, "scrolls", Level.WARNING, fix)


def fits_a_phone(candidate: Candidate) -> Unmets:
    for tool, view in _measurements(candidate):
        if view.name == "phone" and view.wider_by:
            message = f"at a width of {view.width} px, its content is {view.wider_by} px too wide"
            yield Unmet(message, tool, replaces=_about_fit(candidate, tool, "wide"))
        if view.unsafe_targets:
            fix = "Pad the view by hostContext.safeAreaInsets, or set prefersBorder to true."
            message = f"it has no border, and these are outside the safe area: {some_of(view.unsafe_targets)}"
            yield Unmet(message, tool, "insets", Level.WARNING, fix)


def _about_fit(candidate: Candidate, tool: str, cause: str) -> list[Finding]:
    return [each for each in candidate.caused_by(FITS, cause) if each.subject == tool]


def has_large_targets(candidate: Candidate) -> Unmets:
    for tool, view in _measurements(candidate):
        if view.name == "phone" and view.small_targets:
            yield Unmet(f"on a phone these are too small to tap: {some_of(view.small_targets)}", tool)


def has_aa_contrast(candidate: Candidate) -> Unmets:
    clipped: dict[str, None] = {}
    for tool, view in _measurements(candidate):
        if view.name != "phone" and (faint := sorted(view.below_aa, key=lambda each: each.contrast)):
            is_near = all(each.contrast >= _NEAR_MISS * each.least for each in faint)
            texts = dict.fromkeys(f"{quote(each.text, 40)} ({each.contrast:.2f} to 1)" for each in faint)
            message = f"in the {view.name} theme these are too faint: {some_of(list(texts))}"
            yield Unmet(message, tool, level=Level.WARNING if is_near else None)
        if view.name != "phone" and (view.taller_by or view.scroller):
            clipped[tool] = None
    if clipped:
        raise NotChecked(f"some text is out of sight in {some_of(list(clipped))}")
