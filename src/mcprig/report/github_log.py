r"""Keeps text from being read as a command in the log of GitHub Actions.

The runner takes `::name…::` after any white space at the start of a line, and `##[name` anywhere in one. The
second character of each is written as a \u escape, so that JSON keeps its value.
"""

import os
import re
import stat
import threading
from contextlib import suppress
from typing import Any, TextIO

_COMMAND = r"(?m)(?:(?:^|(?<=\r))(?:[^\S\r\n]|\ufeff|\x1b\[[0-9;]*m)*+:(?=:[A-Za-z][^\r\n]*::)|#(?=#\[))."
_CHUNK = 1 << 16


def is_in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _escaped(text: str) -> str:
    if "::" not in text and "##[" not in text:
        return text
    return re.sub(_COMMAND, lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}", text)


def for_log(data: Any) -> Any:
    """Escapes every string under GitHub Actions, for output that `guard_log` does not cover."""
    if isinstance(data, dict):
        return {key: for_log(value) for key, value in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map(for_log, data))
    return _escaped(data) if isinstance(data, str) and is_in_actions() else data


def yaml_for_log(text: str) -> str:
    """Double-quotes each scalar that the filter would escape, since YAML reads escapes only there."""
    if 1 not in _filters or _escaped(text) == text:
        return text
    import json

    from ruamel.yaml import YAML
    from ruamel.yaml.tokens import ScalarToken

    scalars = [token for token in YAML(typ="safe", pure=True).scan(text) if type(token) is ScalarToken]
    for token in reversed(scalars):
        start, end = token.start_mark.index, token.end_mark.index
        if _escaped(source := text[start:end]) != source:
            quoted = json.dumps(token.value, ensure_ascii=False)
            quoted = re.sub("[\x7f-\x9f\u2028\u2029\ufeff]", lambda found: json.dumps(found[0])[1:-1], quoted)
            text = text[:start] + quoted + source[len(source.rstrip()) :] + text[end:]
    return text


class _Filter:
    """Redirects file descriptors through a pipe, so that native code and child processes are filtered too."""

    def __init__(self, descriptors: list[int]) -> None:
        self.mark = os.urandom(16).hex()  # prefixes our own commands, so that they are not escaped
        self._end_marker = os.urandom(16).hex().encode() + b"\n"
        self._target_fd = os.dup(descriptors[0])
        self._read_fd, self._write_fd = os.pipe()
        for descriptor in descriptors:
            os.dup2(self._write_fd, descriptor)
            _filters[descriptor] = self
        self._thread = threading.Thread(target=self._forward, name="mcprig log", daemon=True)
        self._thread.start()

    def close(self, timeout: float | None) -> None:
        threading.Thread(target=self._write_end, daemon=True).start()  # the pipe may be full
        self._thread.join(timeout)

    def _write_end(self) -> None:
        """Writes an end marker, since the pipe stays open while a child process holds it."""
        with suppress(OSError):
            os.write(self._write_fd, self._end_marker)

    def _forward(self) -> None:
        with (
            suppress(OSError),
            os.fdopen(self._read_fd, "rb", _CHUNK) as source,
            os.fdopen(self._target_fd, "wb") as target,
        ):
            for line in source:
                text = _escaped(line.removesuffix(self._end_marker).decode(errors="surrogateescape"))
                target.write(text.replace(self.mark, "").encode(errors="surrogateescape"))
                target.flush()
                if line.endswith(self._end_marker):
                    break


_filters: dict[int, _Filter] = {}


def guard_log() -> None:
    """Filters stdout and stderr for the whole process, so only the command line may call this.

    A pipe may lead to the log. A file that receives only stdout is the user's data, and is not filtered.
    """
    if not is_in_actions():
        return
    try:
        out, errors = os.fstat(1), os.fstat(2)
    except OSError:  # the shell closed them
        return
    if out.st_ino and os.path.samestat(out, errors):
        _Filter([1, 2])  # one for both, which keeps their order
        return
    _Filter([2])
    if stat.S_ISFIFO(out.st_mode) or stat.S_ISSOCK(out.st_mode) or os.isatty(1):
        _Filter([1])


def send_command(command: str, stream: TextIO) -> None:
    """Prints one of our own workflow commands, marked so that the filter lets it through."""
    log_filter = _filters.get(stream.fileno())
    print((log_filter.mark if log_filter else "") + command, file=stream, flush=True)


def close_log(timeout: float | None) -> None:
    """Waits until all output has been forwarded. Anything written later is dropped."""
    closing, descriptors = set(_filters.values()), list(_filters)
    _filters.clear()
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for log_filter in closing:
        log_filter.close(timeout)
