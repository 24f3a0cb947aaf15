"""Errors in the user's input."""

from collections.abc import Iterable

EXTRAS = {
    "evals": ("openai", "anthropic", "genai_prices"),
    "apps": ("playwright", "PIL", "av"),
    "serve": ("mcp", "mcp_types"),
    "oauth": ("mcp_types", "keyring"),
    "ui": ("starlette", "uvicorn"),
    "temporal": ("temporalio", "fsspec"),
}


class UsageError(Exception):
    """The command line or a file that it names is wrong."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


class Unavailable(UsageError):
    """Something that the command needs cannot be reached, so there is no verdict."""


class UnsetVariable(UsageError):
    """The environment lacks a variable that a spec, a config file or a flag names."""

    def __init__(self, name: str, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.name = name


class BaselineUnusable(Exception):
    """A snapshot's baseline is missing where none may be written, or cannot be read."""

    def __init__(self, message: str, *, is_tests_fault: bool = True) -> None:
        super().__init__(message)
        self.is_tests_fault = is_tests_fault  # an xfail test has no baseline until the server is mended


def missing_extra(what: str, extra: str) -> UsageError:
    message = f'{what} needs the extra "{extra}". In a clone of mcprig: pip install ".[{extra}]"'
    hint = f'. It takes mcp 2, so beside a server on mcp 1 install it apart: uv tool install ".[{extra}]"'
    return UsageError(message + (hint if extra in ("oauth", "serve") else ""))


def has_extra(extra: str) -> bool:
    from importlib.util import find_spec

    return all(map(find_spec, EXTRAS[extra]))


def did_you_mean(word: str, choices: Iterable[str], closeness: float = 0.6) -> str:
    """A sentence to append to a message, or nothing if no choice is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(choices), n=1, cutoff=closeness)
    return f" Did you mean {close[0]!r}?" if close else ""
