"""`mcprig call`, `read` and `prompt`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

from mcprig.cli.flags import Flags, server_from, settings_from_flags
from mcprig.cli.options import JSON, TRACE, F, OptionSpec, ServerCommand, option, section
from mcprig.core.client_script import ClientScript, sampling_result
from mcprig.core.errors import UsageError
from mcprig.core.http_messages import Fault
from mcprig.core.jsonvalue import JsonObject
from mcprig.core.plan import RequestCase
from mcprig.core.protocol import LOG_LEVELS
from mcprig.core.target import is_url
from mcprig.core.tasks import TaskMode
from mcprig.system import shell

_ARGS = option("--args", "JSON", "The arguments, as a JSON object. KEY=VALUE words are laid over it.")
_TASK = option("--task", None, "Ask for a task, and follow it to its result.")
_FAULT = option(
    "--fault",
    "NAME",
    f"Answer each request to its API so: {', '.join(Fault)}.",
    type=click.Choice(list(map(str, Fault))),
)
_FAULT_AFTER = option(
    "--fault-after", "N", "Answer its first N requests as usual, and only then fail.", type=click.IntRange(0)
)
_ANSWERS = section(
    "Answers, should the server ask",
    option("--root", "DIR", "Offer this folder as a root. Repeatable.", multiple=True),
    option("--sampling", "TEXT", "The model's reply to a sampling request."),
    option("--elicit", "JSON|decline|cancel", "The user's answer to an elicitation."),
    option(
        "--log-level",
        "LEVEL",
        "Ask for log messages from this level up, which --trace shows.",
        type=click.Choice(LOG_LEVELS),
    ),
)


def _request_command(metavar: str, *own: OptionSpec) -> Callable[[F], click.Command]:
    def decorate(function: F) -> click.Command:
        with_options = section("Options", *own, JSON, TRACE)(_ANSWERS(function))
        return click.command(cls=ServerCommand)(click.argument("subject", metavar=metavar)(with_options))

    return decorate


@_request_command("TOOL [KEY=VALUE]...", _ARGS, _TASK, _FAULT, _FAULT_AFTER)
def call(subject: str, words: tuple[str, ...], **flags: Any) -> int:
    """Call one tool, and print its result.

    \b
    Examples:
      mcprig call add a=1 b=2 -- python server.py
      mcprig call search --args '{"tags": ["a"]}' --trace http://127.0.0.1:8000/mcp

    A VALUE stays text where the tool's schema takes a string, and is read as JSON elsewhere. The tool runs
    whatever its annotations say. Exits 1 if it reports an error.
    """
    return _request("tools/call", subject, words, flags)


@_request_command("URI")
def read(subject: str, words: tuple[str, ...], **flags: Any) -> int:
    """Read one resource, and print its contents.

    \b
    Example:
      mcprig read note://1 -- python server.py
    """
    return _request("resources/read", subject, words, flags)


@_request_command("NAME [KEY=VALUE]...", _ARGS)
def prompt(subject: str, words: tuple[str, ...], **flags: Any) -> int:
    """Get one prompt, and print its messages.

    \b
    Example:
      mcprig prompt summarise style=short -- python server.py
    """
    return _request("prompts/get", subject, words, flags)


def _request(method: str, subject: str, words: tuple[str, ...], flags: Flags) -> int:
    from mcprig.actions.request import request
    from mcprig.cli.running import run_and_print
    from mcprig.report.reply import show_reply

    if is_url(subject) and words and not any(map(is_url, words)) and "=" not in words[0]:
        subject, words = words[0], (subject, *words[1:])  # the server's URL came first
    pairs = [word for word in words if "args" in flags and "=" in word[1:] and not is_url(word)]
    server = server_from(flags, tuple(word for word in words if word not in pairs))
    arguments = json_object_in(flags["args"], "--args") if flags.get("args") is not None else {}
    task = TaskMode.RUN if flags.get("task") else None
    case = RequestCase(method, subject, arguments, dict(pair.split("=", 1) for pair in pairs), task)
    work = partial(
        request, server, case, settings_from_flags(flags), script=_script(flags), log_level=flags["log_level"]
    )
    return run_and_print(work, server, flags, show_reply)


def _script(flags: Flags) -> ClientScript:
    folders = [Path(folder).resolve() for folder in flags["root"]]
    sampling = None if flags["sampling"] is None else sampling_result(flags["sampling"])
    elicitation = None
    if flags["elicit"] in ("decline", "cancel"):
        elicitation = {"action": flags["elicit"]}
    elif flags["elicit"] is not None:
        elicitation = {"action": "accept", "content": json_object_in(flags["elicit"], "--elicit")}
    roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
    return ClientScript(roots=roots or None, sampling=sampling, elicitation=elicitation)


def _quoting_hint(text: str) -> str:
    """cmd and Windows PowerShell drop the double quotes of JSON that is quoted as for sh."""
    if '"' in text or (own := shell.users_shell()) not in (shell.Shell.CMD, shell.Shell.POWERSHELL):
        return ""
    example = shell.quote('{"a": "b"}')
    return f". It arrived with no double quotes. In {own}, quote it like this: {example}"


def json_object_in(text: str, flag: str) -> JsonObject:
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{flag} is not valid JSON: {error}{_quoting_hint(text)}") from error
    if not isinstance(value, dict):
        raise UsageError(f'{flag} takes a JSON object, such as {{"a": 1}}')
    return value
