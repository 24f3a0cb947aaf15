"""mcprig's entries in the system's keyring."""

from importlib import import_module
from typing import Any

from mcprig.core.errors import UsageError

_SERVICE = "mcprig"


def use_keyring(operation: str, *arguments: str) -> Any:
    try:
        keyring = import_module("keyring")
    except ImportError:
        raise UsageError("the system keyring needs a library. Install it with: pip install keyring") from None
    try:
        return getattr(keyring, operation)(_SERVICE, *arguments)
    except keyring.errors.NoKeyringError:
        raise UsageError("the system keyring cannot be used: this system has none") from None
    except keyring.errors.KeyringError as error:
        raise UsageError(f"the system keyring cannot be used: {error}") from error
