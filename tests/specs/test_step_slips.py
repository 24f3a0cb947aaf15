"""A step that would send something else than was meant is refused, and its lookalike is not."""

import pytest

from mcprig.core.errors import UsageError
from mcprig.specs.discover import read_spec
from tests.support import write_spec


def read(step):
    first = "{call: add, save: {id: $.id}}"
    return read_spec(write_spec(f"- name: a\n  tags: [x, tag, y]\n  steps:\n  - {first}\n  - {step}"))


@pytest.mark.parametrize(
    ("step", "says"),
    [
        ("{call: get, with: {a: 1, expect: {text: x}}}", "inside `with`"),
        ("{call: get, with: {id:1}, expect: {error: true}}", "'id:1' is read as the name"),
        ("{call: get, with: {title: Milk, eggs}}", "'eggs' is read as the name"),
        ("{call: get, with: {a: '{{ id }}'}}", "Write ${id}"),
        ("{read: 'note://{id}', expect: {error: true}}", "Write ${id}"),
        ("{call: all, expect: {text: {not_contains: [$id]}}}", "Write ${id}"),
    ],
)
def test_it_is_refused(step, says):
    with pytest.raises(UsageError) as error:
        read(step)
    assert says in error.value.message


@pytest.mark.parametrize(
    "step",
    [
        "{call: get, with: {expect: {text: x}}, expect: {error: false}}",
        "{call: get, with: {expect: {status: 200}}}",
        "{call: get, with: {tag: null, other: }}",
        "{call: get, with: {query: 'query($id: ID)', id: '${id}'}}",
        "{call: get, with: {$id: a, text: '{{name}} $idea $${id}'}}",
    ],
)
def test_it_is_read(step):
    read(step)
