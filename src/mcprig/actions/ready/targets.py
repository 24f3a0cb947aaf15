"""Which project and targets a request means, where the user has named few or none."""

from collections.abc import Sequence
from pathlib import Path

from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.target import Endpoint, Server

MANIFESTS = ("package.json", "pyproject.toml", "setup.py")
_DIRECTORIES = (Destination.CLAUDE, Destination.CHATGPT)


def locate_project(path: Path | None) -> tuple[Path, Path | None]:
    """The folder, and its server.json if it has one."""
    path = path or Path()
    if not path.exists():
        raise UsageError("there is no such folder or file. A server's command goes after --.", str(path))
    if path.is_file() and path.name not in MANIFESTS:
        if path.suffix != ".json":
            raise UsageError(
                f"name a project's folder, its server.json, or its {' or '.join(MANIFESTS[:2])}", str(path)
            )
        return path.parent, path
    folder = path.parent if path.is_file() else path
    return folder, folder / "server.json" if (folder / "server.json").is_file() else None


def choose_targets(named: Sequence[str], path: Path | None, server: Server | None) -> tuple[Destination, ...]:
    """A URL implies the directories. A folder implies its package, and its server.json the registry."""
    if named:
        return tuple(target for target in Destination if target in named)
    is_remote = server is not None and isinstance(server.target, Endpoint)
    if is_remote and path is None:
        return _DIRECTORIES
    folder, server_json = locate_project(path)
    if server_json and server_json == path:
        return (Destination.REGISTRY, *_DIRECTORIES * is_remote)
    is_package = any((folder / name).is_file() for name in MANIFESTS)
    own = (*[Destination.PACKAGE] * is_package, *[Destination.REGISTRY] * bool(server_json))
    if not (own or server):
        raise UsageError(
            "it has no package.json, pyproject.toml or server.json. Name a project's folder, or a server.",
            str(folder.resolve()),
        )
    return (*own, *_DIRECTORIES * (is_remote or not own))
