"""What the registry's requirements read."""

import re
from collections.abc import Iterator

from mcprig.core.checklist import Destination
from mcprig.core.finding import Level
from mcprig.core.jsonvalue import as_text, json_path, leaves_of
from mcprig.core.server_json import JsonPlace, ListedPackage, ServerJson
from mcprig.requirements.package.evidence import PackageEvidence
from mcprig.requirements.profile import NotChecked, RequirementProfile, Unmet

_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\$\{?[A-Z_]{3}|__[A-Z_\d]+__|<[\w -]+>|(?i:placeholder)")


class RegistryEvidence:
    def __init__(
        self, listing: ServerJson, starts: dict[JsonPlace, PackageEvidence], given: list[str]
    ) -> None:
        """`starts` has the listed packages that are in the project. `given` are the user's variables."""
        self.listing, self.document, self.starts, self.given = listing, listing.document, starts, given
        self.name = as_text(self.document.get("name"))

    @property
    def subject(self) -> str:
        return f"{self.name} {as_text(self.document.get('version'))}".strip() or self.listing.file

    def unmet(
        self, place: JsonPlace, message: str, level: Level | None = None, fix: str | None = None
    ) -> Unmet:
        subject = json_path(place).removeprefix("$").removeprefix(".") or None
        line = self.listing.line_of(place)
        if self.is_filled_in_later(place):
            message, level = f"{message}, unless {self.listing.versions_set_by} fills it in", Level.WARNING
        return Unmet(message, subject, f"{subject} {message}", level, fix, file=self.listing.file, line=line)

    def is_filled_in_later(self, place: JsonPlace) -> bool:
        value = as_text(dict(leaves_of(self.document)).get(place)) if self.listing.versions_set_by else ""
        return bool(_PLACEHOLDER.search(value))

    def built(self, or_declared: bool = False) -> Iterator[tuple[ListedPackage, PackageEvidence]]:
        """Afterwards raises `NotChecked`, unless that was every package.

        With `or_declared`, one that was not built counts if its manifest gives its metadata.
        """
        reasons = [] if self.listing.packages else ["it lists no package"]
        for listed in self.listing.packages:
            if not listed.kind:
                reasons.append("a package has no registryType")
            elif listed.ecosystem is None:
                reasons.append(f"mcprig builds only npm and PyPI packages, and one is {listed.kind}")
            elif listed.place not in self.starts:
                reasons.append(f"{listed.identifier} is not in this project, and is never fetched")
            elif not (
                (package := self.starts[listed.place].package).archive or (or_declared and package.declared)
            ):
                reasons.append(f"{listed.identifier} was not built")
            else:
                yield listed, self.starts[listed.place]
        if reasons:
            is_partial = len(reasons) < len(self.listing.packages)
            raise NotChecked("; ".join(dict.fromkeys(reasons)) + ". The others were checked" * is_partial)


MCP_REGISTRY = RequirementProfile[RegistryEvidence](Destination.REGISTRY, "The MCP registry", "2027-01")
_SOURCE = "https://github.com/modelcontextprotocol/registry/blob/main"
FORMAT = f"{_SOURCE}/docs/reference/server-json/generic-server-json.md"
OFFICIAL = f"{_SOURCE}/docs/reference/server-json/official-registry-requirements.md"
VALIDATORS = f"{_SOURCE}/internal/validators/validators.go"
