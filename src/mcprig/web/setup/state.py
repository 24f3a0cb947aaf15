"""The models and variables that were entered on the page. They stay in memory, or in the keyring."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from mcprig.core.credentials import find_secrets
from mcprig.core.errors import UsageError
from mcprig.core.jsonvalue import digest
from mcprig.core.results import FORMAT, newer_format
from mcprig.core.secrets import learn_secret
from mcprig.models.local import LocalServer
from mcprig.models.providers import SET_UP, ProviderSetup
from mcprig.store.history import History, home
from mcprig.wire.system_keyring import delete_entry, read_entry, write_entry


class RememberedSetup(Struct):
    """One project's entry in the keyring."""

    format: int = FORMAT
    models: dict[str, ProviderSetup] = {}
    variables: dict[str, str] = {}


class Setup:
    def __init__(self) -> None:
        self.variables: dict[str, str | None] = {}  # each with the value that it had before
        self.remembered = RememberedSetup()
        self.problem: str | None = None  # why the keyring could not be read
        self.local: list[LocalServer] | None = None  # None until they have been looked for
        self._entry = f"ui {Path.cwd()}"
        # A keyring may ask for a password, so it is read only where this file says that it has an entry.
        self._marker = home() / f"keyring-{digest(self._entry)}"

    def restore(self) -> None:
        try:
            if self._marker.exists() and (stored := read_entry(self._entry)):
                self.remembered = msgspec.json.decode(stored, type=RememberedSetup)
            if self.remembered.format > FORMAT:
                raise newer_format(self.remembered.format, "the keyring's entry")
        except (UsageError, msgspec.DecodeError) as error:
            self.problem = f"What was remembered cannot be read: {error}"
            return
        for model in self.remembered.models.values():
            self._use_model(model)
        for name, value in self.remembered.variables.items():
            if name not in os.environ:  # what is exported for this start wins
                self._use_variable(name, value)

    def set_model(self, model: ProviderSetup, remembers: bool) -> None:
        others = {name: each for name, each in self.remembered.models.items() if name != model.provider}
        self._remember(others | ({model.provider: model} if remembers else {}), self.remembered.variables)
        self._use_model(model)

    def forget_model(self, provider: str) -> None:
        others = {name: each for name, each in self.remembered.models.items() if name != provider}
        self._remember(others, self.remembered.variables)
        SET_UP.pop(provider, None)

    def set_variable(self, name: str, value: str, remembers: bool) -> None:
        others = {other: each for other, each in self.remembered.variables.items() if other != name}
        self._remember(self.remembered.models, others | ({name: value} if remembers else {}))
        self._use_variable(name, value)

    def forget_variable(self, name: str) -> None:
        others = {other: each for other, each in self.remembered.variables.items() if other != name}
        self._remember(self.remembered.models, others)
        if name in self.variables:
            del os.environ[name]
            if (before := self.variables.pop(name)) is not None:
                os.environ[name] = before

    def _use_model(self, model: ProviderSetup) -> None:
        for secret, name in (
            {model.key or "": "the model's key"} | find_secrets((), [model.base_url or ""])
        ).items():
            learn_secret(secret, name)
        SET_UP.pop(model.provider, None)  # the last one is the default
        SET_UP[model.provider] = model

    def _use_variable(self, name: str, value: str) -> None:
        """As if it had been exported before mcprig started, so that all which reads a variable finds it."""
        for secret, what in find_secrets([(name, value)]).items():
            learn_secret(secret, what)
        self.variables.setdefault(name, os.environ.get(name))
        os.environ[name] = value

    def _remember(self, models: dict[str, ProviderSetup], variables: dict[str, str]) -> None:
        if (new := RememberedSetup(FORMAT, models, variables)) == self.remembered:
            return
        if self.problem:
            raise UsageError(f"{self.problem}. It is left as it is.")
        if models or variables:
            write_entry(self._entry, msgspec.json.encode(new).decode())
            History().close()  # which makes the folder, so that git ignores it
            self._marker.touch()
        else:
            delete_entry(self._entry)
            self._marker.unlink(missing_ok=True)
        self.remembered = new
