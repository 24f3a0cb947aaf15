import pytest

from mcprig.sandbox.browser import find_browser
from tests.support import unavailable


@pytest.fixture
def browser():
    return find_browser() or unavailable("chromium is not installed")
