from contextlib import nullcontext

import pytest

from mcprig import UsageError
from mcprig.core.target import Command
from mcprig.sandbox.permit import permitting, require_permitted
from tests.systems import IS_WINDOWS


@pytest.mark.parametrize(
    ("glob", "line", "is_allowed"),
    [
        ("node", "node anything.js --at all", True),
        ("node dist/*.js", "node dist/a.js", True),
        ("node dist/*.js", "node dist/../a.js", False),
        ("node dist/*.js", "node dist/a --import b.js", False),
        ("node dist/*.js *", "node dist/a.js --port 1", True),
        ("node ../dist/*.js", "node ../dist/a.js", True),
        ("bin/*", "bin/../../sh", False),
        (r"node dist\*.js", r"NODE.exe dist\a.js", IS_WINDOWS),
        (r"C:\tools\*", r"C:\tools\..\cmd.exe", False),
    ],
)
def test_a_wildcard_stays_in_its_word_and_its_folder(glob, line, is_allowed):
    with permitting([glob]), nullcontext() if is_allowed else pytest.raises(UsageError, match="forbids"):
        assert require_permitted(Command(argv=tuple(line.split()))) is None
