"""A test's changes do not depend on what else its file holds."""

import pytest

from mcprig.changes.specs import spec_changes
from mcprig.specs.native import read_native
from mcprig.specs.source import SpecSource
from tests.support import write_spec

ADDS = "- {name: adds, call: add}\n"


@pytest.mark.parametrize("added", ["call: add, with: {task: 1}", "ask: Add them., expect: {calls: [add]}"])
def test_a_new_test_changes_no_other(added):
    old = write_spec(ADDS, name="old.yaml")
    new = write_spec(f"{ADDS}- {{name: new, {added}}}", name="new.yaml")
    changes = spec_changes(read_native(SpecSource(old)), read_native(SpecSource(new)))
    assert [(each.subject, each.breaking) for each in changes] == [("new", False)]
