"""What the user asked of `ready`."""

from pathlib import Path

from msgspec import Struct

from mcprig.actions.check import CheckOptions
from mcprig.core.checklist import Destination
from mcprig.core.target import Server, ServerFlags
from mcprig.specs.spec import Spec


class ReadyRequest(Struct, frozen=True, kw_only=True):
    targets: tuple[Destination, ...]
    folder: Path  # of the project
    server_json: Path | None = None  # the file that was named, or the one in the folder
    server: Server | None = None  # if the user named one. Otherwise the directories get the packaged one
    check: CheckOptions = CheckOptions()
    spec: Spec | None = None
    submission: Path | None = None  # where to draft ChatGPT's submission file
    # For the packaged server.
    launch: ServerFlags = ServerFlags()  # its variables, and --sandbox
    program: str | None = None  # which of the package's bins or scripts
    arguments: tuple[str, ...] = ()
    build_timeout: float = 600.0

    @property
    def directories(self) -> list[Destination]:
        return [target for target in self.targets if target.is_directory]

    @property
    def needs_package(self) -> bool:
        return self.server is None or len(self.directories) < len(self.targets)

    @property
    def label(self) -> str:
        return self.server.label if self.server else self.folder.resolve().name
