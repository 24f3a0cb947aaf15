"""Where a login is kept: a file that only its owner can read, outside any project, or the system keyring."""

import os
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from mcprig.core.errors import UsageError
from mcprig.core.results import FORMAT, newer_format
from mcprig.core.secrets import learn_secret
from mcprig.system.files import patiently
from mcprig.system.logins import CONFIG_VARIABLE
from mcprig.wire.system_keyring import delete_entry, read_entry, write_entry


class Grant(Struct, kw_only=True):
    """A token, and all that it takes to get the next one."""

    access_token: str = ""
    refresh_token: str | None = None
    expires_at: float | None = None
    token_endpoint: str
    client_id: str
    client_secret: str | None = None
    auth_method: str = "none"
    resource: str | None = None
    scope: str | None = None

    def register_secrets(self) -> None:
        learn_secret(self.access_token, "the OAuth token")
        learn_secret(self.refresh_token, "the refresh token")
        learn_secret(self.client_secret, "the client secret")


class _LoginFile(Struct):
    format: int
    server: str
    grant: Grant | None = None  # None if it is in the keyring


class LoginStore:
    """One server's login. A token is for that URL alone."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower() + parts.path.rstrip("/")
        self.path = _logins_folder() / f"{sha256(self.server.encode()).hexdigest()[:24]}.json"
        self.in_keyring = False

    def load(self) -> Grant | None:
        try:
            raw = self.path.read_bytes()
            if (version := msgspec.json.decode(raw, type=_Version).format) > FORMAT:
                raise newer_format(version, self.path)
            grant = msgspec.json.decode(raw, type=_LoginFile).grant
            self.in_keyring = grant is None
            if grant is None and (stored := read_entry(self.server)):
                grant = msgspec.json.decode(stored, type=Grant)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise UsageError(f"the login cannot be read: {error}. Log in again.", str(self.path)) from error
        if grant:
            grant.register_secrets()
        return grant

    def save(self, grant: Grant) -> None:
        if self.in_keyring:
            write_entry(self.server, msgspec.json.encode(grant).decode())
        entry = _LoginFile(FORMAT, self.server, None if self.in_keyring else grant)
        temporary = self.path.with_suffix(f".{os.getpid()}.tmp")
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(msgspec.json.encode(entry))
            patiently(lambda: temporary.replace(self.path))
        except OSError as error:
            raise UsageError(f"the login cannot be kept: {error.strerror}", str(self.path)) from error

    def forget(self) -> bool:
        """Deletes the login, and returns whether there was one."""
        if not self.path.exists():
            return False
        if b'"grant":null' in self.path.read_bytes():
            delete_entry(self.server)
        self.path.unlink()
        return True

    def try_keyring(self) -> None:
        read_entry(self.server)


class _Version(Struct):
    format: int


def _logins_folder() -> Path:
    return Path(os.environ.get(CONFIG_VARIABLE) or Path.home() / ".config") / "mcprig" / "logins"
