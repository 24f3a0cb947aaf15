"""Each field of a catalog, a spec and a run is changed in turn. It is seen, and breaks unless listed."""

import json
import random
from itertools import permutations
from pathlib import Path

import mcp_types
import msgspec
import pytest
from jsonschema import Draft202012Validator
from jsonschema_specifications import REGISTRY as METASCHEMAS
from msgspec import structs

from mcprig.changes.catalogs import catalog_changes, list_changes
from mcprig.changes.runs import run_changes
from mcprig.changes.specs import spec_changes
from mcprig.core.catalog import Identity, ListKind
from mcprig.core.documents import Inspection, TokenEstimate
from mcprig.core.finding import Blame, Finding, Level
from mcprig.core.jsonvalue import replaced, value_at
from mcprig.core.outline import RunOutline
from mcprig.core.record import RECEIVED, SENT
from mcprig.core.results import Coverage, KindCoverage, Report, TrialResult, Verdict
from mcprig.core.steps import Expect, Step
from mcprig.core.target import TransportKind
from mcprig.specs import syntax
from mcprig.specs.discover import parse_spec
from mcprig.specs.source import SpecSource
from mcprig.store.records import RunHeader, StoredRun, StoredTrial

BREAK, SAFE, UNSEEN = "break", "safe", "unseen"


def class_of(changes):
    found = [change.breaking for change in changes]
    return BREAK if any(found) else SAFE if found else UNSEEN


# Catalogs


def two_values(schema, root):
    """Yields the path to each leaf of the schema, with two values for it."""
    if "$ref" in schema:
        yield from two_values(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    elif "anyOf" in schema:
        yield from two_values(schema["anyOf"][0], root)
    elif schema.get("properties"):
        for name, member in schema["properties"].items():
            yield from (((name, *path), pair) for path, pair in two_values(member, root))
    elif schema.get("type") == "array":
        for path, pair in two_values(schema["items"], root):
            yield (0, *path), pair
    else:
        kinds = {"boolean": (False, True), "string": ("a", "b"), "object": ({"k": {"v": 1}}, {"k": {"v": 2}})}
        yield (), schema.get("enum") or kinds.get(schema.get("type"), (0, 1))


def holding(base, path, value):
    if not path:
        return value
    if path[0] == 0:
        return [holding(base[0] if base else None, path[1:], value)]
    return (base or {}) | {path[0]: holding((base or {}).get(path[0]), path[1:], value)}


SHOWN_ONLY = {"title", "description", "icons", "size", "priority", "lastModified"}
SAFE_VALUES = {
    "readOnlyHint": True,
    "idempotentHint": True,
    "destructiveHint": False,
    "openWorldHint": False,
    "taskSupport": "optional",
    "required": False,
}
MODELS = (mcp_types.Tool, mcp_types.Resource, mcp_types.ResourceTemplate, mcp_types.Prompt)


@pytest.mark.parametrize(("kind", "model"), list(zip(ListKind, MODELS, strict=True)))
def test_every_field_of_a_listed_item(kind, model):
    schema = model.model_json_schema(by_alias=True)
    schema["properties"]["ofALaterRevision"] = {"type": "string"}
    base = {kind.key: "x"} | ({"arguments": [{"name": "x"}]} if kind is ListKind.PROMPTS else {})
    for path, values in two_values(schema, schema):
        for pair in permutations(values, 2):
            old, new = (holding(base, path, value) for value in pair)
            is_label = path == ("name",) and kind.key != "name"
            is_safe = is_label or SHOWN_ONLY.intersection(path) or SAFE_VALUES.get(path[-1]) == pair[1]
            found = list_changes(kind, {old[kind.key]: old}, {new[kind.key]: new})
            assert class_of(found) == (SAFE if is_safe else BREAK), (path, pair)


def tool_class(old, new):
    return class_of(list_changes(ListKind.TOOLS, {"t": old}, {"t": new}))


@pytest.mark.parametrize(
    ("more", "less"),
    [
        ({}, {"ui": {"visibility": ["app"]}}),
        ({}, {"ui": {"visibility": ["model"]}}),
        ({}, {"openai/visibility": "private"}),
        ({"openai/widgetAccessible": True}, {"openai/widgetAccessible": False}),
        ({"ui": {"resourceUri": "ui://a"}}, {}),
        ({"ui/resourceUri": "ui://a"}, {"openai/outputTemplate": "ui://a"}),
        ({"ui": {"csp": {"connectDomains": ["a", "b"]}}}, {"ui": {"csp": {"connectDomains": ["a"]}}}),
    ],
)
def test_what_an_app_loses_breaks(more, less):
    assert tool_class({"_meta": more}, {"_meta": less}) == BREAK
    assert tool_class({"_meta": less}, {"_meta": more}) == SAFE


def server_class(old, new):
    base = {"name": "s", "version": "1", "protocol": "2025-11-25", "transport": TransportKind.HTTP}
    lists = {name: [] for name in ("findings", "tools", "resources", "resource_templates", "prompts")}
    rest = lists | {"verdict": Verdict.PASSED, "tokens": TokenEstimate(total=0, tools={})}
    return class_of(
        catalog_changes(*(Inspection(server=Identity(**base | side), **rest) for side in (old, new)))
    )


def test_every_field_of_the_server():
    breaking = {"protocol": "2025-06-18", "transport": TransportKind.SSE}
    for field in set(Identity.__struct_fields__) - {"capabilities"}:
        assert server_class({}, {field: breaking.get(field, "other")}) == (
            BREAK if field in breaking else SAFE
        )
    schema = mcp_types.ServerCapabilities.model_json_schema(by_alias=True)
    for path, (one, other) in two_values(schema, schema):
        less, more = ({"capabilities": holding({}, path, value)} for value in (one, other))
        assert server_class(more, less) == BREAK, path
        assert server_class({}, more) == SAFE, path


# Schemas

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
SUBSCHEMAS = [STRING, INTEGER, {"$ref": "#/$defs/d"}, {}, False]
PAIRS = [[STRING], [STRING, INTEGER], [INTEGER, {"minimum": 2}], [{"pattern": "a"}, {"pattern": "b"}]]
KEYWORDS = {
    **dict.fromkeys(["not", "if", "then", "else", "items", "contains", "propertyNames"], SUBSCHEMAS),
    **dict.fromkeys(["additionalProperties", "unevaluatedItems", "unevaluatedProperties"], SUBSCHEMAS),
    **dict.fromkeys(
        ["allOf", "anyOf", "oneOf", "prefixItems"], (*PAIRS, [{"$ref": "#/$defs/e"}, SUBSCHEMAS[2]])
    ),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], (1, 2)),
    **{
        end + what: [0, 1, 2]
        for end in ("min", "max")
        for what in ("Length", "Items", "Properties", "Contains")
    },
    **{
        key: [{"a": each} for each in SUBSCHEMAS]
        for key in ("properties", "patternProperties", "dependentSchemas")
    },
    "$ref": ["#/$defs/d", "#/$defs/e"],
    "type": ["string", "object", "array", "number", ["integer", "null"]],
    "const": ["a", 1, None],
    "enum": [["a"], ["a", "b"], [1, "a"]],
    "pattern": ["a", "b"],
    "required": [["a"], ["a", "b"]],
    "dependentRequired": [{"a": ["b"]}, {"b": ["a"]}],
    "uniqueItems": [True, False],
}
SCALARS = [None, True, 0, 1, 1.5, 2, 3, "", "a", "b", "ab", "abc"]
VALUES = [*SCALARS, [], ["a"], [1], [1, 1], ["a", 1], ["a", "b", "a"], {}, {"a": 1}, {"a": "a"}, {"b": 1}]
VALUES += [{"a": "a", "b": "b"}]


def schema_of(member, defined=STRING):
    return {"type": "object", "properties": {"x": member}, "$defs": {"d": defined, "e": {"maxLength": 2}}}


def test_every_keyword_of_json_schema_is_seen():
    vocabularies = (METASCHEMAS.contents(uri) for uri in METASCHEMAS if "2020-12/meta/" in uri)
    keywords = {keyword for each in vocabularies for keyword in each["properties"]}
    assert keywords > KEYWORDS.keys()
    spelling = {"title", "$comment", "$defs", "$id", "$anchor"}
    for keyword in (keywords | {"x-mcp-header", "nullable"}) - KEYWORDS.keys() - spelling:
        old, new = ({"inputSchema": schema_of({keyword: value})} for value in ("a", "b"))
        is_safe = keyword in ("description", "examples", "deprecated", "$schema")
        assert tool_class(old, new) == (SAFE if is_safe else BREAK), keyword


def test_a_change_that_a_validator_can_tell_is_never_safe():
    source, told = random.Random(0), 0
    for _ in range(1500):
        keys = source.sample(sorted(KEYWORDS), source.randint(1, 3))
        one = {key: source.choice(KEYWORDS[key]) for key in keys}
        other = replaced(one, (keys[0],), source.choice([*KEYWORDS[keys[0]], msgspec.UNSET]))
        old, new = schema_of(one), schema_of(other, source.choice([STRING, STRING, INTEGER]))
        if source.random() < 0.5:
            old, new = new, old
        accepts, still_accepts = (Draft202012Validator(side).is_valid for side in (old, new))
        lost = [value for value in VALUES if accepts({"x": value}) and not still_accepts({"x": value})]
        # By design, to describe one more optional property is safe, and so is to allow others in an output.
        described = [
            value_at(side, ("properties", "x", "properties")) is not msgspec.UNSET for side in (old, new)
        ]
        if lost and described != [False, True]:
            told += 1
            assert tool_class({"inputSchema": old}, {"inputSchema": new}) == BREAK, (old, new, lost)
            if (
                other.get("additionalProperties") is not False
                and one.get("additionalProperties") is not False
            ):
                assert tool_class({"outputSchema": new}, {"outputSchema": old}) == BREAK, (new, old, lost)
    assert told > 300


def test_a_long_union_is_compared_to_its_end():
    old, new = (
        {"inputSchema": schema_of({"oneOf": [{"const": n} for n in range(end)]})} for end in (300, 299)
    )
    assert (tool_class(old, new), tool_class(new, old)) == (BREAK, SAFE)


# Specs

CALL, ASK = {"call": "get"}, {"ask": "Get it.", "expect": {"calls": ["get"]}}
CHECKED = CALL | {"expect": {"text": "a"}}
SHARED_KEYS = {
    "upstream": [{"request": "/a"}],
    "timeout": 99,
    "client": {"sampling": "yes"},
    "tools": {"hide": ["x"]},
    "agent": {"max_turns": 99},
    "stubs": {"get": "a"},
    "inject": {"get": "boom"},
    "services": [{"command": "db", "ready": {"port": 1}}],
    "setup": [CALL],
    "teardown": [CHECKED],
}
FILE_KEYS = SHARED_KEYS | {
    "server": "python other.py",
    "models": {"m": "openai:m"},
    "matrix": {"runs": 3},
    "judge": {"threshold": 0.1},
    "isolate": "test",
    "repeatable": True,
    "before_each": [CALL],
    "after_each": [CHECKED],
}
TEST_KEYS = SHARED_KEYS | {"id": "other", "skip": True, "xfail": True, "auth": "none", "sandbox": True}
STEP_KEYS = {
    "with": {"a": 1},
    "unlisted": True,
    "task": True,
    "server": "default",
    "timeout": 99,
    "save": {"a": "$.a"},
}


def spec_class(old, new, folders=("", "")):
    def parsed(test, folder):
        document = {"server": "python s.py"} | test.get("file", {})
        entry = {"name": "t"} | {key: value for key, value in test.items() if key != "file"}
        return parse_spec(SpecSource(Path(folder, "a.yaml"), text=json.dumps(document | {"tests": [entry]})))

    return class_of(spec_changes(*map(parsed, (old, new), folders)))


def test_every_key_of_a_spec():
    elsewhere = {"tests", "$schema", "version", "servers"}
    safe = {"check": True, "catalog": "catalog.json"}
    assert (FILE_KEYS | safe).keys() == set(syntax.SpecHeader.__struct_encode_fields__) - elsewhere
    for key, value in (FILE_KEYS | safe).items():
        other = ASK | {"file": {key: value}}
        assert (spec_class(ASK, other), spec_class(other, ASK)) == (SAFE if key in safe else BREAK, BREAK), (
            key
        )


def test_every_key_of_a_test():
    safe = {"description": "Words.", "tags": ["a"]}
    own = set(syntax.TestEntry.__struct_encode_fields__) - set(Step.__struct_encode_fields__)
    assert own - {"name", "steps", "cases"} == (TEST_KEYS | safe).keys() - {"timeout", "inject"}
    for key, value in (TEST_KEYS | safe).items():
        base = CALL if key == "auth" else ASK
        assert spec_class(base, base | {key: value}) == (SAFE if key in safe else BREAK), key
        is_safe = key in ("description", "skip", "xfail")
        assert spec_class(base | {key: value}, base) == (SAFE if is_safe else BREAK), key
    rows = [{"call": "${tool}", "cases": [{"tool": tool}]} for tool in "ab"]
    assert spec_class(*rows) == BREAK


@pytest.mark.parametrize("key", [{"viewport": 375}, {"inject": {"pay": {"delay": 1}}}])
def test_the_keys_of_a_test_with_an_app(key):
    opening, click = {"app": "a"}, {"click": "Pay"}
    plain, in_the_step = {"steps": [opening, click]}, {"steps": [opening | key, click]}
    for other in (plain | key, in_the_step, {"steps": [opening, click | key]}):
        assert spec_class(plain, other) == spec_class(other, plain) == BREAK
    assert spec_class(opening, opening | key) == BREAK
    assert spec_class(plain | key, in_the_step) == UNSEEN


@pytest.mark.parametrize("place", ["inline", "steps", "setup", "teardown", "after_each"])
def test_every_key_of_a_step(place):
    def written(step):
        places = {"inline": step, "steps": {"steps": [step]}, "after_each": CALL | {"file": {place: [step]}}}
        return places.get(place, CALL | {place: [step]})

    keys = Step.__struct_encode_fields__
    assert STEP_KEYS.keys() == set(keys[keys.index("host") + 1 :]) - {"expect"}
    for key, value in (STEP_KEYS | {"call": "other", "expect": {"error": True}}).items():
        assert spec_class(written(CALL), written(CALL | {key: value})) == BREAK, key
    assert spec_class(written(CALL), written(CHECKED)) == SAFE
    assert spec_class(written(CHECKED), written(CALL)) == BREAK


def test_no_expectation_is_dropped_or_changed_unseen():
    def spec_with(**expected):
        spec = parse_spec(SpecSource(Path("a.yaml"), text="tests: [{name: t, call: get}]"))
        spec.tests[0].steps = [Step(call="get", expect=Expect(**expected))]
        return spec

    for field in Expect.__struct_fields__:
        for other in ({}, {field: 2}):
            assert class_of(spec_changes(spec_with(**{field: 1}), spec_with(**other))) == BREAK, field
    assert class_of(spec_changes(spec_with(rubric="a"), spec_with(rubric="a", threshold=0))) == BREAK


def test_another_spelling_or_folder_of_a_spec_is_no_change():
    rooted = CALL | {"client": {"roots": [".", "data"]}}
    assert spec_class(rooted, rooted, ("old", "new")) == UNSEEN
    longhand = {"steps": [CALL], "file": {"server": {"command": "python s.py"}, "isolate": "file", "x-a": 1}}
    assert spec_class(CALL, longhand) == UNSEEN


# Runs

ANSWER = {
    "structuredContent": {"n": 1, "rows": [1]},
    "content": [{"type": "text", "text": "a"}],
    "_meta": {"k": 1},
}


def trial(verdict=Verdict.PASSED, id="t", answers=(ANSWER,), tool="get", findings=()):
    lines = []
    for answer in answers:  # one id for all, as on several connections
        lines.append(
            (0, SENT, json.dumps({"id": 1, "method": "tools/call", "params": {"name": tool}}).encode())
        )
        lines.append((0, RECEIVED, json.dumps({"id": 1, "result": answer}).encode()))
    return StoredTrial("s", TrialResult(id=id, case=id[0], name=id, verdict=verdict), list(findings), lines)


def run_of(*trials, verdict=Verdict.FAILED):
    report = Report(run="r", verdict=verdict, coverage=Coverage(*[KindCoverage()] * 3))
    header = RunHeader(id="r", started=0, command="run", label="", folder="", pid=0, report=report)
    return StoredRun(header, RunOutline([]), list(trials), {})


def run_class(old, new):
    return class_of(run_changes(run_of(*old), run_of(*new)))


def test_every_way_to_lose_a_pass():
    for verdict in set(Verdict) - {Verdict.PASSED}:
        assert run_class([trial()], [trial(verdict)]) == BREAK
        assert run_class([trial(verdict)], [trial()]) == SAFE
        assert run_class([trial(id="t1"), trial(id="t2")], [trial(verdict, "t1"), trial(id="t2")]) == BREAK
        whole = run_of(trial(), verdict=Verdict.PASSED), run_of(trial(), verdict=verdict)
        assert class_of(run_changes(*whole)) == BREAK
    assert run_class([trial(), trial(id="u")], [trial()]) == BREAK
    assert run_class([trial()], [trial(), trial(id="u")]) == SAFE
    assert run_class([trial()], [trial(), trial(Verdict.FAILED, "u")]) == BREAK
    assert run_class([trial()], [trial()]) == UNSEEN


def test_every_part_of_an_answer():
    paths = [
        ("structuredContent", "n"),
        ("structuredContent", "rows"),
        ("content", 0, "text"),
        ("_meta", "k"),
    ]
    padded = replaced(ANSWER, ("content", 0), ANSWER["content"][0] | dict.fromkeys("abcdefg", 1))
    padded["structuredContent"] = ANSWER["structuredContent"] | dict.fromkeys("abcdefg", 1)
    assert run_class([trial()], [trial(answers=[padded])]) == SAFE
    for path in paths:
        for value in (True, msgspec.UNSET):
            changed = trial(answers=[replaced(padded, path, value), ANSWER])
            assert run_class([trial(answers=[ANSWER, ANSWER])], [changed]) == BREAK, path
    assert run_class([trial()], [trial(tool="other")]) == BREAK
    assert run_class([trial()], [trial(answers=[])]) == BREAK


def test_an_agents_other_choice_is_safe():
    old, new = trial(), trial(tool="other")
    old.result.agent = new.result.agent = "builtin"
    assert run_class([old], [new]) == SAFE


def test_the_loss_of_the_last_tool_is_seen():
    old, new = run_of(trial()), run_of(trial())
    old.tools = {"get": {"name": "get"}}
    assert class_of(run_changes(old, new)) == UNSEEN
    new.trials[0].lines.append((0, SENT, msgspec.json.encode({"id": 2, "method": "tools/list"})))
    assert class_of(run_changes(old, new)) == BREAK


def test_a_new_finding_is_seen_though_the_verdict_stays():
    error = Finding(rule="r", level=Level.ERROR, blame=Blame.SERVER, subject=None, message="m", fix="f")
    assert run_class([trial()], [trial(findings=[structs.replace(error, suppressed=True)])]) == BREAK
    assert run_class([trial()], [trial(findings=[structs.replace(error, level=Level.WARNING)])]) == SAFE
