"""References to variables, in place of what a server is given: for specs, printed commands and the history.

Text here is a template, as in a spec: `${env:NAME}` is a reference, and `$${` a plain `${`.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import count

from msgspec import structs

from mcprig.core.credentials import (
    IN_A_URL,
    UNMISTAKABLE,
    PrivateValueName,
    find_secrets,
    given_in,
    is_secret_name,
    says_nothing,
)
from mcprig.core.spellings import reads_as_words
from mcprig.core.target import ServerFlags
from mcprig.core.templates import ENV, escaped, fill, references
from mcprig.specs.files import is_path

REFERRING_FIELDS = ("env", "input", "header", "command", "url", "proxy", "token_url")  # of a `ServerFlags`
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +(?=\S)")


class VariableReferences:
    def __init__(self, secrets: Mapping[str, str], folder: str | None = None) -> None:
        """`folder` is where the server's relative paths start."""
        self._credentials = {
            value: name for value, name in secrets.items() if not isinstance(name, PrivateValueName)
        }
        self._folder = folder
        self.values: dict[str, str] = {}  # of each variable that has been referred to

    def in_naming(self, naming: ServerFlags) -> ServerFlags:
        def setting(text: str, is_variable: bool) -> str:
            name, _, value = text.partition("=")
            return f"{name}={self.for_value(name, value, is_variable)}"

        def header(text: str) -> str:
            name, _, value = map(str.strip, text.partition(":"))
            return f"{name}: {self.for_value(name, value)}"

        def in_url(url: str | None) -> str | None:
            return url and self.in_words([escaped(url)])[0]

        passed_on = (
            *(each for each in naming.env if "=" not in each),
            naming.bearer_env,
            naming.client_secret_env,
        )
        self.values |= {name: os.environ[name] for name in passed_on if name and name in os.environ}
        return structs.replace(
            naming,
            env=tuple(
                setting(each, True) if "=" in each else f"{each}={reference_to(each)}" for each in naming.env
            ),
            input=tuple(setting(each, False) for each in naming.input),
            header=tuple(map(header, naming.header)),
            command=tuple(self.in_words(escaped(list(naming.command)))),
            url=in_url(naming.url),
            proxy=in_url(naming.proxy),
            token_url=in_url(naming.token_url),
        )

    def in_command_line(self, words: Sequence[str], naming: ServerFlags) -> list[str]:
        """`words` are a whole command line of ours, and `naming` the server that it names."""
        referring = self.in_naming(naming)
        swaps: dict[str, str] = {}
        for field in REFERRING_FIELDS:
            before, after = getattr(naming, field), getattr(referring, field)
            pairs = zip(before, after, strict=True) if isinstance(before, tuple) else [(before, after)]
            swaps |= {old: new for old, new in pairs if field != "env" or "=" in old}

        def swapped(word: str) -> str:
            flag, equals, rest = word.partition("=")
            if word not in swaps and word.startswith("--") and rest in swaps:
                return f"{flag}{equals}{swaps[rest]}"
            return swaps.get(word) or str(escaped(word))

        return list(map(swapped, words))

    def is_withheld(self, name: str, value: str) -> bool:
        """All is, but for what is known to give nothing away."""
        if says_nothing(name, value):
            return False
        return bool(find_secrets((), [value])) or not is_path(value, self._folder, is_secret_name(name))

    def for_value(self, name: str, value: str, is_variable: bool = False) -> str:
        """The template for a variable's or a header's value."""
        if not self.is_withheld(name, value):
            return str(escaped(value))
        scheme = found[0] if (found := _SCHEME.match(value)) else ""
        return scheme + reference_to(self.variable_for(name, value.removeprefix(scheme), is_variable))

    def in_value(self, name: str, template: str, is_variable: bool = False) -> str:
        """The same for one that may refer to variables already."""
        if any(references(template)):
            return self.in_words([template])[0]
        return self.for_value(name, fill(template, str), is_variable)

    def in_words(self, words: Sequence[str]) -> list[str]:
        """Of a command. A short password is taken out only where it stands as one."""
        known = {value: name for value, name in self._credentials.items() if len(value) >= UNMISTAKABLE}
        referring = []
        for previous, word in zip(("", *words), words, strict=False):
            given = {
                _SCHEME.sub("", value, count=1): name
                for name, value in given_in([previous, word])
                if self.is_withheld(name, value)
            }
            found = {
                value: name
                for value, name in find_secrets((), [previous, word]).items()
                if not (is_path(value, self._folder, True) or "${" in value)
            }
            # Of user:password in a URL, the user can stay.
            found = {value: name for value, name in found.items() if value.partition(":")[2] not in found}
            referring.append(self.in_text(word, known | found | given))
        return referring

    def in_text(self, text: str, secrets: Mapping[str, str], whole_words: bool = False) -> str:
        present = {escaped(value): value for value in secrets if escaped(value) in text}
        if not present:
            return text
        alternatives = (
            re.escape(each)
            if len(each) >= UNMISTAKABLE and not whole_words
            else rf"(?<![A-Za-z0-9]){re.escape(each)}(?![A-Za-z0-9])"
            for each in sorted(present, key=len, reverse=True)
        )

        def replacement(found: re.Match[str]) -> str:
            if (value := present.get(found[0])) is None:  # a reference that was there already
                return found[0]
            return reference_to(self.variable_for(secrets[value], value))

        return re.sub("|".join((r"(?<!\$)\$\{[^{}]*\}", *alternatives)), replacement, text)

    def variable_for(self, name: str, value: str, is_variable: bool = False) -> str:
        """One that holds the value already, or else one named after it that stands for nothing else."""
        own = name if is_variable and name.isidentifier() and name.isascii() else _as_variable(name)
        taken = {**os.environ, **self.values}
        holders = [
            key
            for key, held in (os.environ if is_variable else taken).items()
            if held == value and re.fullmatch(r"[A-Za-z]\w*", key)
        ]
        is_no_accident = value in self._credentials or not (is_variable and reads_as_words(value))
        if own not in holders and holders and len(value) >= UNMISTAKABLE and is_no_accident:
            own = holders[0]
        names = (own if number == 1 else f"{own}_{number}" for number in count(1))
        self.values[free := next(each for each in names if taken.get(each, value) == value)] = value
        return free

    def unset(self, written: object) -> list[str]:
        """The variables in `written` that the user must set, since we took their values out."""
        names = (name.removeprefix(ENV) for _, name in references(written))
        return [
            name for name in dict.fromkeys(names) if self.values.get(name) not in (None, os.environ.get(name))
        ]


def reference_to(variable: str) -> str:
    return f"${{{ENV}{variable}}}"


def request_to_set(variables: Sequence[str]) -> str | None:
    names = ", ".join(variables)
    return f"the spec refers to values by name, so set {names} before a run" if names else None


def for_a_shell(template: str) -> str:
    """One word, with a shell's variable for each reference."""
    pieces = re.split(r"(?<!\$)\$\{env:(\w+)\}", template)
    literal, variables = [fill(piece, lambda name: f"${{{name}}}") for piece in pieces[::2]], pieces[1::2]
    quoted = [shlex.quote(text) if text or not variables else "" for text in literal]
    return "".join(f'{text}"${name}"' for text, name in zip(quoted, variables, strict=False)) + quoted[-1]


def _as_variable(name: str) -> str:
    plain = "URL_SECRET" if name == IN_A_URL else re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").upper()
    return plain if plain[:1].isalpha() else f"VALUE_{plain}".rstrip("_")
