"""What a package needs, to be published and to start on a user's first `npx` or `uvx`."""

from mcprig.requirements.package import archive, behaviour
from mcprig.requirements.package.evidence import PACKAGE

__all__ = ["PACKAGE", "archive", "behaviour"]
