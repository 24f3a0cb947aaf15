"""What the Python API raises, besides `UsageError` and a matcher's `AssertionError`."""

from collections.abc import Sequence

from mcprig.core.finding import Finding
from mcprig.core.text import printable
from mcprig.report.wording import as_plain_text


def _told(findings: Sequence[Finding], otherwise: str) -> str:
    return printable("\n\n".join(map(as_plain_text, findings)) or otherwise)


class ServerFault(AssertionError):
    """The server broke a rule, crashed or did not answer. `findings` say how."""

    def __init__(self, message: str = "", findings: Sequence[Finding] = ()) -> None:
        super().__init__(_told(findings, message))
        self.findings = list(findings)


class NoVerdict(Exception):
    """Something other than the server is in the way, such as the network or a missing token."""

    def __init__(self, message: str = "", findings: Sequence[Finding] = ()) -> None:
        super().__init__(_told(findings, message))
        self.findings = list(findings)
