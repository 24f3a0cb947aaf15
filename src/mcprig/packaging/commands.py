"""Runs the steps of a build so that none can publish, and tells whose fault a failure is."""

import re
from collections.abc import Callable, Mapping, Sequence
from os import environ, pathsep
from pathlib import Path

from mcprig.core.packages import PackagingFailure
from mcprig.core.target import Command
from mcprig.core.text import one_line, seconds, without_colour
from mcprig.sandbox.helper import HelperProcess
from mcprig.system.advice import how_to_install
from mcprig.system.child_output import text_of_output
from mcprig.system.programs import find_program
from mcprig.system.wrappers import write_wrapper

_UPLOADS = "publish|unpublish|deprecate|dist-tag"
# A project's scripts find these programs behind a wrapper, which skips a command that has such a word.
_SKIPPED_WORDS = dict.fromkeys(("npm", "npx", "pnpm", "yarn", "bun"), _UPLOADS) | {
    **dict.fromkeys(("uv", "uvx", "poetry", "hatch", "flit", "mcp-publisher"), "publish|upload"),
    "twine": "upload",
    "docker": "push|--push",
    "gh": "release",
    "git": "push",
}
_WITHHELD = re.compile(
    r"(?:GH|GITHUB|GITLAB|GL)_TOKEN|(?:ACTIONS_ID_TOKEN|UV_PUBLISH|TWINE)_\w+"
    # These would lead a step out of the copy, or make it leave out the dev dependencies.
    r"|GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)|VIRTUAL_ENV|UV_PROJECT\w*|UV_WORKING_DIR\w*|NODE_ENV"
    r"|(?i:npm_config_(?:local_prefix|workspaces?|dry_run|global))"
)
_SETTINGS = {
    "NO_COLOR": "1",
    "UV_NO_WRAP": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "NPM_CONFIG_AUDIT": "false",
    "NPM_CONFIG_FUND": "false",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
# With npm's own pauses, it takes over a minute to say that an index cannot be reached.
_DEFAULTS = {"NPM_CONFIG_FETCH_RETRY_MINTIMEOUT": "500", "NPM_CONFIG_FETCH_RETRY_MAXTIMEOUT": "2000"}
_NO_INDEX = "Check the network, and the index, proxy and login in the settings of npm or uv."
_OLD_NODE = "Put a Node.js of the version that it needs on PATH."
_ENVIRONMENT_FAULTS = {
    r"\bE(?:CONNRE\w+|NOTFOUND|AI_AGAIN|TIMEDOUT|NETUNREACH|HOSTUNREACH|NOTCACHED|40[13]|5\d\d)\b"
    r"|ERR_PNPM_(?:META_FETCH_FAIL|FETCH_(?:40[13]|5))|UNABLE_TO_\w+_(?:CERT|SIGNATURE)|SELF_SIGNED_CERT"
    r"|Failed to fetch:|error sending request|dns error|[Nn]etwork (?:connectivity is|was) disabled"
    r"|request to \S+ failed, reason|only-if-cached|ERR_PNPM_NO_OFFLINE"
    r"|Could not resolve host|Error when performing the request|ConnectionRefused": _NO_INDEX,
    r"No interpreter found|No download found for request": "Install that version, as with: uv python install",
    r"Not compatible with your version of node|ERR_PNPM_UNSUPPORTED_ENGINE"
    r"|The engine \"node\" is incompatible"
    r"|requires at least Node\.js|ERR_UNKNOWN_BUILTIN_MODULE": _OLD_NODE,
    # These are cmd's words. The script may well work where it is published from.
    r"'(?:rm|cp|mv|ln|chmod|cat|sed|touch|sh|bash|export|[A-Z_]{3,})\b[^']*' .*as an internal or external": (
        "The script needs a POSIX shell, and npm runs it with cmd. Set npm's `script-shell` to Git Bash, "
        "or run mcprig in WSL 2."
    ),
    r"gyp ERR! (?:find Python|find VS|stack Error: not found)|command '\S*(?:cc|clang)' failed: No such file"
    r"|can't find Rust compiler|Microsoft Visual C\+\+ .* is required"
    r"|xcrun: error: invalid active developer path": "Install the compiler that a dependency is built with.",
    r"\bENOSPC\b|No space left on device|not enough space on the disk": "Free some space in the temp folder.",
}
_NOISE = re.compile(
    r"\s*(?:$|>|npm (?:warn|notice)"
    r"|npm error (?:$|code|path|command|errno|syscall|workspace|location|A complete))"
)
_REASON = re.compile(
    r"(?i)\berror\b|\w(?:Error|Exception)\b|ERR_|not found|as an internal or external|\bBecause\b|×"  # noqa: RUF001
)
_LAST_EXCEPTION = re.compile(r"(?m)^[\s│]*((?:\w+\.)*\w*(?:Error|Exception): .*(?:\n {6}\S.*)*)")


class BuildSteps:
    def __init__(self, wrappers: Path, timeout: float, begin: Callable[[str], None]) -> None:
        self._wrappers, self._timeout, self.begin = wrappers, timeout, begin
        self.shown_paths: dict[str, str] = {}  # what a failure's text has in place of a temporary path
        self.settings = dict(_SETTINGS)
        wrappers.mkdir()
        for name in _SKIPPED_WORDS:
            if program := find_program(name):
                self._wrap(name, program)

    def _wrap(self, name: str, *program: str) -> None:
        write_wrapper(self._wrappers, name, _SKIPPED_WORDS[name].split("|"), program)

    def require(self, name: str, purpose: str) -> None:
        if find_program(name):
            return
        if name in ("pnpm", "yarn") and (corepack := find_program("corepack")):
            self._wrap(name, corepack, name)
            return
        raise PackagingFailure(
            f"{name} is not on PATH, and {purpose}", environment_fix=f"{how_to_install(name)}."
        )

    async def run(
        self, argv: Sequence[str | Path], folder: Path, env: Mapping[str, str] = {}, with_stderr: bool = False
    ) -> str:
        """Returns its stdout, or raises `PackagingFailure`."""
        words = tuple(map(str, argv))
        defaults = {name: value for name, value in _DEFAULTS.items() if name not in map(str.upper, environ)}
        path = f"{self._wrappers}{pathsep}{environ.get('PATH', '')}"
        command = Command(
            argv=words,
            cwd=str(folder),
            env={**defaults, **self.settings, "PATH": path, **env},
            inherit_env=True,
            withheld=frozenset(filter(_WITHHELD.fullmatch, environ)),
        )
        helper = await HelperProcess.start(command)
        has_ended = await helper.finish(self._timeout)
        if has_ended and helper.process.status == 0:
            return (helper.output if with_stderr else helper.stdout).decode(errors="replace")
        output = without_colour(text_of_output(helper.output))
        for temporary, own in self.shown_paths.items():
            output = output.replace(temporary, own)
        shown = " ".join(words[: 3 if words[1] in ("run", "pip", "pm") else 2])
        if not has_ended:
            fix = (
                "If it is only slow, raise --build-timeout. A script that watches files or waits never ends."
            )
            raise PackagingFailure(f"`{shown}` had not ended after {seconds(self._timeout)}", output, fix)
        raise _failure(f"`{shown}` {helper.process.describe_exit()}", output)


def _failure(what: str, output: str) -> PackagingFailure:
    lines = [line for line in output.splitlines() if not _NOISE.match(line)]
    for pattern, fix in _ENVIRONMENT_FAULTS.items():
        if found := [line for line in lines if re.search(pattern, line)]:
            what = f"{what}, since a download failed" if fix is _NO_INDEX else what
            return PackagingFailure(f"{what}: {one_line(found[0], 240)}", output, fix)
    if raised := _LAST_EXCEPTION.findall(output):
        reason = raised[-1]
    elif because := re.search(r"(?s)Because .*", output):  # uv's resolver gives several lines
        reason = because[0]
    elif causes := re.findall(r"(?m)^\s*(?:cause:|Caused by:|╰─▶) (.*)", output):
        reason = causes[-1]
    else:
        reason = next(filter(_REASON.search, lines), "".join(lines[-1:]))
    return PackagingFailure(f"{what}: {one_line(reason, 300)}" if reason else what, output)
