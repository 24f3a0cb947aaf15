"""Kills a process group if mcprig itself is killed before it can do so."""

import subprocess
from contextlib import suppress


class GroupKiller:
    """Starts a shell that reads a pipe from us. It exits on a line, and kills the group on end of file."""

    def __init__(self, group: int) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", 'read _ || kill -s KILL -- "-$0"', str(group)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def dismiss(self) -> None:
        if shell := self._shell:
            self._shell = None
            shell.communicate(b"\n")
