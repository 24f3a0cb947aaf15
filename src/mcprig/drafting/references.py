"""Replaces the values that a server is given with references to environment variables.

Specs, printed commands and the history use this to leave secrets out. Text here is a template, as in a spec:
`${env:NAME}` is a reference, and `$${` is a literal `${`.
"""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import count

from msgspec import structs

from mcprig.core.credentials import (
    MIN_DISTINCTIVE_LENGTH,
    URL_SECRET_NAME,
    PrivateValueName,
    find_secrets,
    is_harmless_value,
    is_secret_name,
    variables_passed_by,
)
from mcprig.core.spellings import reads_as_words
from mcprig.core.target import ServerFlags
from mcprig.core.templates import ENV, escaped, fill, references
from mcprig.specs.files import is_path
from mcprig.system import shell

TEMPLATED_FIELDS = ("env", "input", "header", "command", "url", "proxy", "token_url")  # of a `ServerFlags`
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +(?=\S)")


class VariableReferences:
    def __init__(
        self, secrets: Mapping[str, str], folder: str | None = None, taken: Mapping[str, str] = {}
    ) -> None:
        """The server's relative paths are resolved against `folder`. `taken` has the variables of others."""
        self._credentials = {
            value: name for value, name in secrets.items() if not isinstance(name, PrivateValueName)
        }
        self._folder, self._taken = folder, taken
        self.values: dict[str, str] = {}  # the value of each variable that has been referred to

    def in_flags(self, flags: ServerFlags) -> ServerFlags:
        def setting(text: str, is_variable: bool) -> str:
            name, _, value = text.partition("=")
            return f"{name}={self.for_value(name, value, is_variable)}"

        def header(text: str) -> str:
            name, _, value = map(str.strip, text.partition(":"))
            return f"{name}: {self.for_value(name, value)}"

        def in_url(url: str | None) -> str | None:
            return url and self.in_argv([escaped(url)])[0]

        inherited = [each for each in flags.env if "=" not in each] + [
            flags.bearer_env,
            flags.client_secret_env,
        ]
        self.values |= {name: os.environ[name] for name in inherited if name and name in os.environ}
        return structs.replace(
            flags,
            env=tuple(
                setting(each, True) if "=" in each else f"{each}={reference_to(each)}" for each in flags.env
            ),
            input=tuple(setting(each, False) for each in flags.input),
            header=tuple(map(header, flags.header)),
            command=tuple(self.in_argv(escaped(list(flags.command)))),
            url=in_url(flags.url),
            proxy=in_url(flags.proxy),
            token_url=in_url(flags.token_url),
        )

    def in_command_line(self, argv: Sequence[str], flags: ServerFlags) -> list[str]:
        """`argv` is a whole mcprig command line, and `flags` holds the server options parsed from it."""
        templated = self.in_flags(flags)
        replacements: dict[str, str] = {}
        for field in TEMPLATED_FIELDS:
            before, after = getattr(flags, field), getattr(templated, field)
            pairs = zip(before, after, strict=True) if isinstance(before, tuple) else [(before, after)]
            replacements |= {old: new for old, new in pairs if field != "env" or "=" in old}

        def replaced(argument: str) -> str:
            flag, equals, rest = argument.partition("=")
            if argument not in replacements and argument.startswith("--") and rest in replacements:
                return f"{flag}{equals}{replacements[rest]}"
            return replacements.get(argument) or str(escaped(argument))

        return list(map(replaced, argv))

    def is_withheld(self, name: str, value: str) -> bool:
        """Every value is withheld, unless it is known to reveal nothing."""
        if is_harmless_value(name, value):
            return False
        return bool(find_secrets((), [value])) or not is_path(value, self._folder, is_secret_name(name))

    def for_value(self, name: str, value: str, is_variable: bool = False) -> str:
        """Returns the template for the value of a variable or a header."""
        if not self.is_withheld(name, value):
            return str(escaped(value))
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        return scheme + reference_to(self.variable_for(name, value.removeprefix(scheme), is_variable))

    def in_value(self, name: str, template: str, is_variable: bool = False) -> str:
        """Like `for_value`, for a value that may already refer to variables."""
        if any(references(template)):
            return self.in_argv([template])[0]
        return self.for_value(name, fill(template, str), is_variable)

    def in_argv(self, argv: Sequence[str]) -> list[str]:
        """Replaces secrets in a command's arguments. A short password is replaced only where it is one."""
        known = {
            value: name for value, name in self._credentials.items() if len(value) >= MIN_DISTINCTIVE_LENGTH
        }
        templated = []
        for previous, argument in zip(("", *argv), argv, strict=False):
            given = {
                _SCHEME.sub("", value, count=1): name
                for name, value in variables_passed_by([previous, argument])
                if self.is_withheld(name, value)
            }
            found = {
                value: name
                for value, name in find_secrets((), [previous, argument]).items()
                if not (is_path(value, self._folder, True) or "${" in value)
            }
            # In a URL's user:password, only the password is replaced.
            found = {value: name for value, name in found.items() if value.partition(":")[2] not in found}
            templated.append(self.in_text(argument, known | found | given))
        return templated

    def in_text(self, text: str, secrets: Mapping[str, str], whole_words: bool = False) -> str:
        present = {escaped(value): value for value in secrets if escaped(value) in text}
        if not present:
            return text
        alternatives = (
            re.escape(secret)
            if len(secret) >= MIN_DISTINCTIVE_LENGTH and not whole_words
            else rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
            for secret in sorted(present, key=len, reverse=True)
        )

        def replacement(found: re.Match[str]) -> str:
            if (value := present.get(found[0])) is None:  # an existing reference
                return found[0]
            return reference_to(self.variable_for(secrets[value], value))

        return re.sub("|".join((r"(?<!\$)\$\{[^{}]*\}", *alternatives)), replacement, text)

    def variable_for(self, name: str, value: str, is_variable: bool = False) -> str:
        """Returns a variable that already holds the value, or else an unused one based on `name`."""
        preferred = name if is_variable and name.isidentifier() and name.isascii() else _as_variable(name)
        taken = {**os.environ, **self._taken, **self.values}
        holders = [
            key
            for key, current in (os.environ if is_variable else taken).items()
            if current == value and re.fullmatch(r"[A-Za-z]\w*", key)
        ]
        is_no_coincidence = value in self._credentials or not (is_variable and reads_as_words(value))
        if (
            preferred not in holders
            and holders
            and len(value) >= MIN_DISTINCTIVE_LENGTH
            and is_no_coincidence
        ):
            preferred = holders[0]
        names = (preferred if number == 1 else f"{preferred}_{number}" for number in count(1))
        self.values[free := next(each for each in names if taken.get(each, value) == value)] = value
        return free

    def unset(self, document: object) -> list[str]:
        """Returns the variables in `document` that the user must set, because their values were removed."""
        names = (name.removeprefix(ENV) for _, name in references(document))
        return [
            name for name in dict.fromkeys(names) if self.values.get(name) not in (None, os.environ.get(name))
        ]


def reference_to(variable: str) -> str:
    return f"${{{ENV}{variable}}}"


def unset_variables_warning(variables: Sequence[str]) -> str | None:
    names = ", ".join(variables)
    return f"the spec refers to values by name, so set {names} before a run" if names else None


def as_shell_word(template: str) -> str:
    """Returns the template as one shell word, with a shell variable for each reference."""
    pieces = re.split(r"(?<!\$)\$\{env:(\w+)\}", template)
    literal, variables = [fill(piece, lambda name: f"${{{name}}}") for piece in pieces[::2]], pieces[1::2]
    return shell.quote_with_variables(literal, variables)


def _as_variable(name: str) -> str:
    plain = (
        "URL_SECRET" if name == URL_SECRET_NAME else re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").upper()
    )
    return plain if plain[:1].isalpha() else f"VALUE_{plain}".rstrip("_")
