"""How long mcprig waits for a server, and how much it takes from one."""

from msgspec import Struct

MEGABYTE = 1024 * 1024
MAX_DEPTH = 400  # the highest `depth` that stays within Python's recursion limit
FILE_BYTES = 64 * MEGABYTE  # a config, env or baseline file
STDERR_BYTES = MEGABYTE  # kept for each trial

_DEFAULT_TIMEOUT = 30.0
_DOWNLOAD_TIME = 120.0
_HOST_START_TIME = 10.0


class Limits(Struct, frozen=True, kw_only=True):
    """`None` for a time means that the user gave none."""

    timeout: float | None = None
    startup_timeout: float | None = None
    message_mb: int = 32
    depth: int = 200
    items: int = 20_000
    notifications: int = 10_000

    @property
    def request_seconds(self) -> float:
        return self.timeout or _DEFAULT_TIMEOUT

    @property
    def message_bytes(self) -> int:
        return self.message_mb * MEGABYTE

    def flags(self) -> list[str]:
        """The command-line arguments that give the same limits."""
        values = (
            (flag, getattr(self, field), getattr(Limits(), field)) for field, flag in LIMIT_FLAGS.items()
        )
        changed = ((flag, str(value).removesuffix(".0")) for flag, value, usual in values if value != usual)
        return [word for pair in changed for word in pair]

    def startup_seconds(self, may_download: bool) -> float:
        """A short `--timeout` asks for a quick verdict, but must not cut a first download short."""
        if self.startup_timeout:
            return self.startup_timeout
        allows_download = may_download or self.timeout is None
        return max(self.request_seconds, _DOWNLOAD_TIME if allows_download else _HOST_START_TIME)


LIMIT_FLAGS = {
    "timeout": "--timeout",
    "startup_timeout": "--startup-timeout",
    "message_mb": "--max-message-mb",
    "depth": "--max-depth",
    "items": "--max-items",
    "notifications": "--max-notifications",
}
