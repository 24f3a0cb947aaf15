"""npx and uvx download a server before they start it. That is no part of what the server itself does."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from mcprig.core.jsonvalue import as_object, load_json
from mcprig.core.target import Command
from mcprig.sandbox.environment import environment_for
from mcprig.system.programs import find_program

OFFLINE = {"NPM_CONFIG_OFFLINE": "true", "NPM_CONFIG_UPDATE_NOTIFIER": "false", "UV_OFFLINE": "1"}
_NPX_SWITCHES = re.compile(r"-[yq]|--(?:yes|quiet|silent|prefer-\w+|ignore-scripts)|--[\w:@/-]+=.*")
_NPX_OPTIONS = re.compile(r"-p|--(?:package|registry|cache|userconfig|loglevel)")
_UVX_SWITCHES = re.compile(
    r"-[qvUn]+|--(?:quiet|verbose|isolated|refresh|upgrade|no-[\w-]+|\w+-tls)|--[\w-]+=.*"
)
_UVX_OPTIONS = re.compile(
    r"-[pwifc]|--(?:from|with|with-\w+|python|(?:default-)?index|(?:extra-)?index-url|find-links|constraints"
    r"|prerelease|resolution|exclude-newer|directory|cache-dir|config-file|env-file|index-strategy)"
)
_LAUNCHER_SETTING = re.compile(
    r"(?i)(?:NPM_CONFIG|UV|SSL_CERT|XDG)_\w+|\w+_PROXY|PATH|HOME|NODE_EXTRA_CA_CERTS"
)


def offline_variables(command: Command) -> dict[str, str]:
    return OFFLINE if download_command(command) else {}


def download_command(command: Command) -> Command | None:
    """A command that only fetches what `command` would start. It gets none of the server's own variables."""
    program, words = command.program_name, list(command.argv[command.argv.index(command.program) + 1 :])
    head = list(command.argv[: len(command.argv) - len(words)])
    for launcher, subcommand, alias in (("npm", ["exec"], "npx"), ("uv", ["tool", "run"], "uvx")):
        if program == launcher and words[: len(subcommand)] == subcommand:
            program, head, words = alias, head + subcommand, words[len(subcommand) :]
    rest = _npx_words(words, command) if program == "npx" else _uvx_words(words) if program == "uvx" else None
    if rest is None:
        return None
    env = {
        name: value for name, value in environment_for(command).items() if _LAUNCHER_SETTING.fullmatch(name)
    }
    env.setdefault("NPM_CONFIG_FETCH_RETRIES", "0")  # with no network, what was fetched earlier will do
    return structs.replace(command, argv=(*head, *rest), env=env, inherit_env=False, stand_in=None)


def _split(
    words: Sequence[str], switches: re.Pattern[str], options: re.Pattern[str]
) -> tuple[list[str], str]:
    """The launcher's flags, and what it is to start. After a flag that we do not know, that is not known."""
    at = 0
    while at < len(words) and (switches.fullmatch(words[at]) or options.fullmatch(words[at])):
        at += 2 if options.fullmatch(words[at]) else 1
    name = next((word for word in words[at : at + 2] if word != "--"), "")
    return list(words[:at]), "" if name.startswith("-") else name


def _npx_words(words: Sequence[str], command: Command) -> list[str] | None:
    flags, name = _split(words, _NPX_SWITCHES, _NPX_OPTIONS)
    names_packages = any(re.match(r"-p$|--package\b", flag) for flag in flags)
    if not name or (not names_packages and _is_installed(name, command)):
        return None
    return [*flags, "--yes", *(() if names_packages else ("--package", name)), "--call", "exit 0"]


def _is_installed(name: str, command: Command) -> bool:
    """npx then runs that program, whose package may have another name."""
    folder = Path(command.cwd or "").resolve()
    for each in (folder, *folder.parents):
        if (each / "node_modules/.bin").joinpath(name).is_file() or name in _programs_of(
            each / "package.json"
        ):
            return True
    return find_program(name, environment_for(command).get("PATH")) is not None


def _programs_of(manifest: Path) -> list[str]:
    try:
        package = as_object(load_json(manifest.read_bytes()))
    except (OSError, ValueError):
        return []
    return [*as_object(package.get("bin")), str(package.get("name"))]


def _uvx_words(words: Sequence[str]) -> list[str] | None:
    flags, name = _split(words, _UVX_SWITCHES, _UVX_OPTIONS)
    names_package = any(re.match(r"--from\b", flag) for flag in flags) or name == "python"
    return [*flags, *(() if names_package else ("--from", name)), "python", "-c", "pass"] if name else None
