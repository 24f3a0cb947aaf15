"""Replacing, removing and locking files."""

import sys

if sys.platform == "win32":
    from mcprig.system.windows import files as _files
else:
    from mcprig.system.posix import files as _files

advice_on = _files.advice_on
copy_owner = _files.copy_owner
is_in_use = _files.is_in_use
is_program = _files.is_program
is_read_only = _files.is_read_only
locked = _files.locked
patiently = _files.patiently
remove = _files.remove
why_unusable = _files.why_unusable
