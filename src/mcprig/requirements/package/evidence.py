"""What the requirements of a package read."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from mcprig.core.changes import Change
from mcprig.core.checklist import Destination
from mcprig.core.evidence import Exchange, NoResponseReason, NotOpened, ProcessEnded, stderr_in, stderr_since
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import compact
from mcprig.core.packages import Archive, BuiltPackage, Ecosystem, PackagingFailure
from mcprig.core.registry import Rule
from mcprig.core.text import last_lines, without_colour
from mcprig.requirements.checked import CheckedServer
from mcprig.requirements.profile import NotChecked, RequirementProfile, Unmet
from mcprig.rules.tool_results import error_text_of

# What the check says of a crash or of an exception, whatever its cause.
_SYMPTOM_RULES = ("server-stays-up", "request-answered", "no-internal-error", "documented-values-work")


class FailedRequest(NamedTuple):
    subject: str | None  # None for the first request, which a server that did not start left unanswered
    output: str  # its stderr meanwhile, and the text of its error
    findings: list[Finding]
    is_start: bool
    sent: str = ""  # its params
    has_exited: bool = False


class PackageEvidence:
    def __init__(self, package: BuiltPackage) -> None:
        self.package = package
        self.program: str | None = None  # the bin or script that was chosen
        self.checked: CheckedServer | None = None
        self.failures: list[FailedRequest] = []
        self.not_started = "it has no program to start"
        self.made_up: list[str] = []  # the variables and arguments that it was given made-up values for
        self.variables: list[str] = []  # that it was given
        self.is_graded = False  # the package's own checklist is of this start
        self.unprotected: str | None = None  # why its folders could not be made read-only
        self.opens_if_writable = False  # it did not start from /, and does from an empty folder
        self.checkout_opened = False
        self.differences: list[Change] | str = "the checkout was not started"  # or why there are none

    @property
    def subject(self) -> str:
        archive = self.package.archive
        return f"{archive.name} {archive.version}" if archive else f"its {self.package.ecosystem.manifest}"

    @property
    def archive(self) -> Archive:
        if self.package.archive is None:
            raise NotChecked("the package was not built")
        return self.package.archive

    @property
    def metadata(self) -> Archive:
        """Its name, version and README, which are mostly known though the build has failed."""
        return self.package.declared or self.archive

    @property
    def has_opened(self) -> bool:
        return self.checked is not None and self.checked.identity is not None

    def require_install(self) -> None:
        if self.archive and not self.package.is_installed:
            raise NotChecked("the package was not installed")

    def started(self) -> CheckedServer:
        self.require_install()
        if self.checked is None:
            raise NotChecked(self.not_started)
        return self.checked

    def opened(self) -> CheckedServer:
        if (checked := self.started()).identity is None:
            raise NotChecked("the server did not open")
        return checked

    def record(self, checked: CheckedServer) -> None:
        self.checked, self.failures = checked, list(_failures_of(checked))


def _failures_of(checked: CheckedServer) -> Iterator[FailedRequest]:
    if checked.identity is None:
        trials = [each for each in checked.trials if any(type(one) is NotOpened for one in each.evidence)]
        trials = trials or checked.trials
        findings = [each for trial in trials for each in trial.findings if each.level is Level.ERROR]
        records = trials[0].evidence if trials else ()  # it was started again for each era
        output = stderr_in(takewhile(lambda each: type(each) is not ProcessEnded, records))
        has_exited = all(
            each.exchange.failure is not NoResponseReason.TIMEOUT for each in checked.records(NotOpened)
        )
        yield FailedRequest(None, without_colour(output), findings, is_start=True, has_exited=has_exited)
        return
    for trial in checked.trials:
        for each in trial.evidence:
            if type(each) is Exchange and each.intent is None and each.subject and not each.succeeded:
                findings = [found for found in trial.findings if found.rule in _SYMPTOM_RULES]
                output = f"{stderr_since(each, trial.evidence)}\n{error_text_of(each)}"
                yield FailedRequest(each.subject, output, findings, False, compact(each.params))


def unmet_by(failure: PackagingFailure) -> Unmet:
    blame = Blame.ENVIRONMENT if failure.environment_fix else None
    return Unmet(failure.message, fix=failure.environment_fix, blame=blame, stderr=last_lines(failure.output))


class _PackageProfile(RequirementProfile[PackageEvidence]):
    def source_of(self, rule: Rule, evidence: PackageEvidence) -> str | None:
        if evidence.package.ecosystem is Ecosystem.PYPI and "docs.npmjs.com" in (rule.spec or ""):
            return _FOR_PYTHON.get(rule.id.removeprefix("package-"), _PYPROJECT)
        return rule.spec


_GUIDES = "https://packaging.python.org/en/latest"
_PYPROJECT = f"{_GUIDES}/guides/writing-pyproject-toml/"
_FOR_PYTHON = {
    **dict.fromkeys(("builds", "files-included", "no-secrets"), f"{_GUIDES}/flow/"),
    "has-program": "https://docs.astral.sh/uv/guides/tools/",
}
PACKAGE = _PackageProfile(Destination.PACKAGE, "The package", "2027-01")
NPM_MANIFEST = "https://docs.npmjs.com/cli/v11/configuring-npm/package-json"
NPM_PUBLISH = "https://docs.npmjs.com/cli/v11/commands/npm-publish"
NPM_SCRIPTS = "https://docs.npmjs.com/cli/v11/using-npm/scripts#life-cycle-scripts"
NPX = "https://docs.npmjs.com/cli/v11/commands/npx"
HOSTS_START = "https://modelcontextprotocol.io/docs/tools/debugging"
