"""Why a request got no whole response."""

from enum import Enum, auto

from mcprig.core.evidence import NoResponseReason

OWN_SHORTAGE = "mcprig itself ran out of"  # how a detail begins if the server is not at fault
RESET_AFTER_REUSE = (
    "the server reset a kept-alive connection; the call was not sent again, as it may have run"
)


class HttpFailure(Exception):
    def __init__(self, detail: str, reason: NoResponseReason = NoResponseReason.CUT) -> None:
        super().__init__(detail)
        self.detail = detail
        self.reason = reason


class Closing(Enum):
    """How a connection ended before the first byte of a response."""

    UNREAD = auto()  # the server closed it before the request had arrived
    RESET = auto()  # which a server does if it closes with the request unread, but may also do later
    AFTER_REQUEST = auto()
