from contextlib import ExitStack

import pytest

from mcprig import ScriptedModel


@pytest.fixture
def scripted():
    with ExitStack() as stack:
        yield lambda *replies, **options: stack.enter_context(ScriptedModel(list(replies), **options))
