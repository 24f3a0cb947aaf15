"""mcprig's entries in the system's keyring. One that is too long for it is kept in numbered parts."""

from importlib import import_module
from typing import Any

from mcprig.core.errors import UsageError
from mcprig.system.logins import KEYRING_ENTRY_CHARACTERS

_SERVICE = "mcprig"


def read_entry(name: str) -> str:
    """Empty if there is none."""
    return "".join(_parts_of(name))


def write_entry(name: str, text: str) -> None:
    earlier, starts = len(_parts_of(name)), range(0, len(text), KEYRING_ENTRY_CHARACTERS)
    for number, start in enumerate(starts):
        _call("set_password", name, number, text[start : start + KEYRING_ENTRY_CHARACTERS])
    for number in range(len(starts), earlier):
        _call("delete_password", name, number)


def delete_entry(name: str) -> None:
    write_entry(name, "")


def _parts_of(name: str) -> list[str]:
    parts: list[str] = []
    while part := _call("get_password", name, len(parts)):
        parts.append(part)
        if len(part) < KEYRING_ENTRY_CHARACTERS:
            break
    return parts


def _call(operation: str, name: str, part: int, *arguments: str) -> Any:
    try:
        keyring = import_module("keyring")
    except ImportError:
        raise UsageError("the system keyring needs a library. Install it with: pip install keyring") from None
    try:
        return getattr(keyring, operation)(_SERVICE, f"{name} #{part + 1}" if part else name, *arguments)
    except keyring.errors.NoKeyringError:
        raise UsageError("the system keyring cannot be used: this system has none") from None
    except Exception as error:  # Windows' backend lets the errors of its own library through
        raise UsageError(f"the system keyring cannot be used: {error}") from error
