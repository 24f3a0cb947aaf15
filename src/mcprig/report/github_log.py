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
    """For output that `guard_log` does not cover. Under GitHub Actions, every string is escaped."""
    if isinstance(data, dict):
        return {key: for_log(value) for key, value in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map(for_log, data))
    return _escaped(data) if isinstance(data, str) and is_in_actions() else data


def yaml_for_log(text: str) -> str:
    """YAML reads an escape only between double quotes, so each scalar that would get one is put there."""
    if 1 not in _filters or _escaped(text) == text:
        return text
    import json

    from ruamel.yaml import YAML
    from ruamel.yaml.tokens import ScalarToken

    for token in reversed(
        [each for each in YAML(typ="safe", pure=True).scan(text) if type(each) is ScalarToken]
    ):
        start, end = token.start_mark.index, token.end_mark.index
        if _escaped(source := text[start:end]) != source:
            quoted = json.dumps(token.value, ensure_ascii=False)
            quoted = re.sub("[\x7f-\x9f\u2028\u2029\ufeff]", lambda found: json.dumps(found[0])[1:-1], quoted)
            text = text[:start] + quoted + source[len(source.rstrip()) :] + text[end:]
    return text


class _Filter:
    """Stands between descriptors and where they led, so that native code and child processes pass it too."""

    def __init__(self, descriptors: list[int]) -> None:
        self.mark = os.urandom(16).hex()  # before a command of our own
        self._end = os.urandom(16).hex().encode() + b"\n"
        self._target = os.dup(descriptors[0])
        self._source, self._entrance = os.pipe()
        for descriptor in descriptors:
            os.dup2(self._entrance, descriptor)
            _filters[descriptor] = self
        self._thread = threading.Thread(target=self._pass_on, name="mcprig log", daemon=True)
        self._thread.start()

    def close(self, patience: float | None) -> None:
        threading.Thread(target=self._write_end, daemon=True).start()  # the pipe may be full
        self._thread.join(patience)

    def _write_end(self) -> None:
        """The pipe itself would not end while a child process holds it."""
        with suppress(OSError):
            os.write(self._entrance, self._end)

    def _pass_on(self) -> None:
        with (
            suppress(OSError),
            os.fdopen(self._source, "rb", _CHUNK) as source,
            os.fdopen(self._target, "wb") as target,
        ):
            for line in source:
                text = _escaped(line.removesuffix(self._end).decode(errors="surrogateescape"))
                target.write(text.replace(self.mark, "").encode(errors="surrogateescape"))
                target.flush()
                if line.endswith(self._end):
                    break


_filters: dict[int, _Filter] = {}


def guard_log() -> None:
    """This changes the whole process, so it is for the command line alone.

    A pipe may lead to the log. A file that takes stdout alone is the user's data, and is left as it is.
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
    """One of our own."""
    guard = _filters.get(stream.fileno())
    print((guard.mark if guard else "") + command, file=stream, flush=True)


def close_log(patience: float | None) -> None:
    """Waits until all has been passed on. What is written later is dropped."""
    closing, descriptors = set(_filters.values()), list(_filters)
    _filters.clear()
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for each in closing:
        each.close(patience)
