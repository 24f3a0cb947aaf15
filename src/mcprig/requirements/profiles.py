"""Every profile. Importing one registers its rules."""

from mcprig.requirements.directories import chatgpt, claude  # noqa: F401
