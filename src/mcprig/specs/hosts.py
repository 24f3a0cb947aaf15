"""Which host a config file is for, and what that host tells a server. docs/sources.md has the sources."""

import os
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path

from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import JsonObject, as_object, as_text
from mcprig.sandbox.folders import data_folder

_PLUGIN_FOLDERS = (".claude-plugin", ".codex-plugin", ".cursor-plugin")
_HOST_FOLDERS = (".vscode", ".cursor", ".gemini", ".zed", ".codex", ".opencode", *_PLUGIN_FOLDERS)
_PROJECT_FILES = (".mcp.json", "opencode.json", "opencode.jsonc")
_SETTINGS_IN_HOME = (".config", ".codeium", "Library/Application Support", "AppData/Local/Packages")
_SETTINGS_VARIABLES = ("XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "OPENCODE_CONFIG")
# Files that only one host reads, with the key under which it looks for servers.
_KEYS = {
    ".claude.json": ("Claude Code", "mcpServers"),
    "claude_desktop_config.json": ("Claude Desktop", "mcpServers"),
    ".codex/config.toml": ("Codex", "mcp_servers"),
    ".cursor/mcp.json": ("Cursor", "mcpServers"),
    ".gemini/settings.json": ("Gemini CLI", "mcpServers"),
    ".vscode/mcp.json": ("VS Code", "servers"),
    ".zed/settings.json": ("Zed", "context_servers"),
}
_NOT_FOR_SERVERS = (".claude/settings.json", ".claude/settings.local.json")


def key_to_read(path: Path, keys: list[str]) -> str:
    """Of the `keys` that have servers, the one that the file's host reads."""
    whole = path.absolute()
    if any(map(whole.match, _NOT_FOR_SERVERS)):
        raise UsageError("Claude Code reads no servers from this file. Move them to .mcp.json", str(path))
    host, key = next((found for place, found in _KEYS.items() if whole.match(place)), ("", keys[0]))
    if key not in keys:
        raise UsageError(f'{host} will find no server in it. Put them under the key "{key}"', str(path))
    return key


class HostKind(Enum):
    CLAUDE_CODE = auto()
    GEMINI = auto()
    GEMINI_EXTENSION = auto()
    OPENCODE = auto()
    PLUGIN = auto()  # of Claude Code, Codex or Cursor
    VS_CODE = auto()
    LITERAL = auto()  # Claude Desktop, Codex and Zed expand nothing
    OTHER = auto()  # such as Cursor and Windsurf


class ConfigFile:
    def __init__(self, path: Path, document: JsonObject, key: str) -> None:
        """`key` is the one that the servers are under."""
        self.path = path
        self.folder = folder = Path(os.path.normpath(path.absolute())).parent
        self.root = folder.parent if folder.name in _HOST_FOLDERS else folder
        self.host = self._host(document, key)
        # A user-wide file serves whichever project is open, and so does an extension.
        serves_any_project = self._is_user_wide() or self.host is HostKind.GEMINI_EXTENSION
        self.workspace = Path.cwd() if serves_any_project else self.root
        is_projects = folder.name in _HOST_FOLDERS or path.name in _PROJECT_FILES
        self.starts_in_workspace = is_projects or self.host is HostKind.PLUGIN

    def _host(self, document: JsonObject, key: str) -> HostKind:
        name = self.path.name
        if key in ("mcp_servers", "context_servers") or name == "claude_desktop_config.json":
            return HostKind.LITERAL
        if key == "mcp" or (key == "servers" and self._is_opencodes(document)):
            return HostKind.OPENCODE
        if key == "servers":
            return HostKind.VS_CODE
        if name == "settings.json":
            return HostKind.GEMINI
        if name == "gemini-extension.json":
            return HostKind.GEMINI_EXTENSION
        has_manifest = any((self.root / each / "plugin.json").is_file() for each in (*_PLUGIN_FOLDERS, ""))
        if not key or (has_manifest and (self.folder == self.root or name == "plugin.json")):
            return HostKind.PLUGIN
        return HostKind.CLAUDE_CODE if name in (".mcp.json", ".claude.json") else HostKind.OTHER

    def _is_opencodes(self, document: JsonObject) -> bool:
        """opencode 2 and VS Code's older settings both have `mcp.servers`."""
        entries = as_object(as_object(document.get("mcp")).get("servers")).values()
        has_its_types = any(as_object(entry).get("type") in ("local", "remote") for entry in entries)
        return has_its_types or "opencode" in f"{self.path.name} {as_text(document.get('$schema'))}"

    def _is_user_wide(self) -> bool:
        if self.root == Path.home():
            return True
        if self.root != self.folder or self.host in (HostKind.PLUGIN, HostKind.CLAUDE_CODE):
            return False  # a project may lie among the user's settings
        places = [Path.home() / name for name in _SETTINGS_IN_HOME]
        places += (Path(os.environ[name]).absolute() for name in _SETTINGS_VARIABLES if os.environ.get(name))
        return any((self.folder / self.path.name).is_relative_to(place) for place in places)

    def host_variables(self) -> dict[str, str]:
        """The variables that the host sets for a server."""
        if self.host is HostKind.CLAUDE_CODE:
            return {"CLAUDE_PROJECT_DIR": str(self.workspace)}
        if self.host is not HostKind.PLUGIN:
            return {}
        roots = dict.fromkeys(("CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "PLUGIN_ROOT"), str(self.root))
        data = dict.fromkeys(("CLAUDE_PLUGIN_DATA", "PLUGIN_DATA"), str(self._plugin_data()))
        return {"CLAUDE_PROJECT_DIR": str(Path.cwd())} | roots | data

    def _plugin_data(self) -> Path:
        """Not the host's own folder, which holds the user's real data."""
        folder = data_folder() / "plugin-data" / sha256(os.fsencode(self.root)).hexdigest()[:16]
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"the plugin's data folder {folder} cannot be made: {error.strerror}") from error
        return folder

    def dotenv(self) -> Path | None:
        """The env file that the host loads by itself."""
        candidates = []
        if self.host is HostKind.GEMINI_EXTENSION:
            candidates.append(self.root / ".env")
        if self.host in (HostKind.GEMINI, HostKind.GEMINI_EXTENSION):
            folders = (self.workspace, *self.workspace.parents, Path.home())
            candidates += (folder / name for folder in folders for name in (".gemini/.env", ".env"))
        return next(filter(Path.is_file, candidates), None)
