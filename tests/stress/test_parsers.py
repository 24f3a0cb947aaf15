"""Bad input gives a UsageError or a flaw, and an ordinary file reads like a clean one."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from msgspec import structs

from mcprig.core.errors import UsageError
from mcprig.core.plan import SnapshotMode
from mcprig.core.secrets import Redactor
from mcprig.specs.files import parse_json
from mcprig.specs.spec import Spec
from mcprig.store.snapshots import Snapshots
from tests.stress.parsers import PARSERS, READERS, SAMPLES, reshaped, seed_for
from tests.support import mcprig, stdio

quick = settings(max_examples=40)


def read(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    found = READERS[name](Path(name))
    return structs.replace(found, source=None) if isinstance(found, Spec) else found


def edited(name, old, new):
    text = (SAMPLES / name).read_text()
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize("name", PARSERS)
@quick
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9), st.binary(max_size=4)), max_size=3))
def test_changed_bytes_are_read_or_refused(name, splices):
    data = bytearray(seed_for(name))
    for at, length, new in splices:
        data[at % (len(data) + 1) : at % (len(data) + 1) + length] = new
    PARSERS[name](bytes(data))  # it holds the assertions, and lets out any error but UsageError


@pytest.mark.parametrize("name", [name for name in READERS if name.endswith((".yaml", ".json"))])
@quick
@given(st.randoms(use_true_random=True))
def test_a_changed_member_is_read_or_refused(name, random):
    PARSERS[name](reshaped(seed_for(name), random))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_how_a_file_was_saved_does_not_matter(name, encoding, line_end):
    text = seed_for(name).decode()
    assert read(name, text.replace("\n", line_end).encode(encoding)) == read(name, text)


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        ("native.yaml", '"^3"', '"(?a)(?u)"', "regular expression is not valid"),
        ("native.yaml", '"^3"', '"(?P=²)"', "regular expression is not valid"),
        ("native.yaml", "sum: 3", "sum: 1e999", "no number beyond 1e308"),
        ("native.yaml", "sum: 3", f"sum: {'9' * 5000}", "too long a number"),
        ("native.yaml", "tags:", '" - at `$.x`":', "unknown key ' - at `$.x`'"),
        ("native.yaml", "tags:", '"a\\nb":', "unknown key 'a\\nb'"),
        ("native.yaml", "version: 1", "version:\xa01", "Line 1 has a no-break space"),
        ("native.yaml", "runs: 3", "runs: 3.0", "a whole number, with no decimal point"),
        ("workbench.yaml", "^(?<n>", "(?V0)(?V1)(", "regular expression is not valid"),
        ("moka.json", '"openai-compatible"', '" - at `$.x`"', "`provider` cannot be"),
        ("script.yaml", "tea|coffee", "a{99999999999}", "regular expression is not valid"),
        ("script.yaml", "tea|coffee", "(?a)(?u)", "regular expression is not valid"),
        ("host.json", "~/notes", "~\\u0000", "NUL"),
        ("host.toml", '"1"', "9" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(name, old, new, says):
    with pytest.raises(UsageError) as refused:
        read(name, edited(name, old, new))
    assert says in refused.value.message


@pytest.mark.parametrize(
    ("written", "meant"),
    [("a\ud83d", "a\ufffd"), ("\ude00\ud83d", "\ufffd" * 2), ("😀\\ud83d",) * 2],
    ids=ascii,
)
def test_half_a_surrogate_pair_in_json_is_replaced(written, meant):
    assert parse_json(json.dumps(written), Path("a.json")) == meant


def test_a_json_spec_may_have_comments():
    commented = edited("moka.json", '"workspaces": [', '/* ours */ "workspaces": [ // see: a, b')
    assert read("moka.json", commented) == read("moka.json", seed_for("moka.json"))


def test_two_slashes_in_yaml_are_no_comment():
    spec = read("native.yaml", "{server: {url: http://127.0.0.1/mcp}, tests: [{name: a//b, call: a}]}")
    assert [test.name for test in spec.tests] == ["a//b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_that_javascript_cut_equals_what_the_frame_gave(encoding):
    Path("cut.json").write_text('"a\\ud83d"', encoding=encoding)
    snapshots = Snapshots(".", SnapshotMode.COMPARE, Redactor({}))
    assert snapshots.baseline_for("cut", "a\ufffd", bare=True) == ("a\ufffd", "a\ufffd")


def test_diff_reads_a_catalog_that_is_json_but_not_yaml():
    catalog = mcprig("inspect", "--json", *stdio("legacy")).json
    catalog["tools"][0] |= {"description": "- " * 300, "_meta": {"k" * 2000: 1}}
    Path("catalog.json").write_text(json.dumps(catalog, indent=2))
    assert mcprig("diff", "--json", "catalog.json", "catalog.json").json["changes"] == []
