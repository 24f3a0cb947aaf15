"""Which project and targets a request means, where the user has named few or none."""

from collections.abc import Collection
from pathlib import Path

from mcprig.actions.ready.request import ReadyRequest
from mcprig.core.checklist import Destination
from mcprig.core.errors import UsageError
from mcprig.core.target import Endpoint, Server

_MANIFESTS = ("package.json", "pyproject.toml", "setup.py")
_DIRECTORIES = (Destination.CLAUDE, Destination.CHATGPT)


def request_for(named: Collection[str], path: Path | None, server: Server | None) -> ReadyRequest:
    folder, server_json = _locate_project(path or Path())
    targets = tuple(target for target in Destination if target in named) or implied_targets(path, server)
    if not targets:
        raise UsageError(
            "it has no package.json, pyproject.toml or server.json. Name a project's folder, or a server.",
            str(folder.resolve()),
        )
    return ReadyRequest(targets=targets, folder=folder, server_json=server_json, server=server)


def implied_targets(path: Path | None, server: Server | None) -> tuple[Destination, ...]:
    """A URL implies the directories. A folder implies its package, and its server.json the registry."""
    is_remote = server is not None and isinstance(server.target, Endpoint)
    if is_remote and path is None:
        return _DIRECTORIES
    folder, server_json = _locate_project(path or Path())
    is_package = any((folder / name).is_file() for name in _MANIFESTS) and not (path and path == server_json)
    own = [Destination.PACKAGE] * is_package + [Destination.REGISTRY] * bool(server_json)
    return (*own, *_DIRECTORIES) if is_remote or (server and not own) else tuple(own)


def _locate_project(path: Path) -> tuple[Path, Path | None]:
    """The folder, and its server.json if it has one."""
    if not path.exists():
        raise UsageError("there is no such folder or file. A server's command goes after --.", str(path))
    if path.is_file() and path.name not in _MANIFESTS:
        if path.suffix != ".json":
            raise UsageError(
                "name a project's folder, or its server.json. A spec goes after --spec.", str(path)
            )
        return path.parent, path
    folder = path.parent if path.is_file() else path
    return folder, folder / "server.json" if (folder / "server.json").is_file() else None
