"""Every profile. Importing one registers its rules."""

from mcprig.requirements import package, registry  # noqa: F401
from mcprig.requirements.directories import chatgpt, claude  # noqa: F401
