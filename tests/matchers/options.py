"""For each option of an expectation, a value that holds for one fixed answer and a value that must fail.

`expectations` puts each into every place where it can be written, alone and beside every other option.
"""

from itertools import product

DATA = {"n": 5, "word": "tea", "list": [1, 2], "none": None}
RESULT = {
    "content": [
        {"type": "text", "text": "green tea"},
        {"type": "image", "mimeType": "image/png", "data": "AA=="},
    ],
    "structuredContent": DATA,
}
CALL = {"call": "answer", "with": {"result": RESULT}}
FAILING_CALL = {"call": "answer", "with": {"error": {"code": -32602, "message": "green tea"}}}
PROMPT = {"prompt": "greet", "with": {"who": "green tea"}}
ADD = {"call": "add", "with": {"a": 1, "b": 2}}  # it reports progress twice, and logs once

# Each is (holds, fails).
TEXT = {
    "equals": ("green tea", "green"),
    "contains": (["green", "tea"], ["green", "coffee"]),
    "not_contains": (["coffee"], ["coffee", "tea"]),
    "matches": ("gre+n", "^tea"),
}
ERROR = {
    "kind": ("protocol", "tool"),
    "code": (-32602, 0),
    "contains": TEXT["contains"],
    "matches": TEXT["matches"],
}
MESSAGES = {"count": (1, 0), "roles": (["user"], []), "user": ("Hello, green tea.", "")}
NOTIFICATION = {"method": ("progress", "cancelled"), "params": ({"total": 2}, {"total": 3}), "count": (2, 0)}
PROGRESS = {"min_count": (2, 3), "final": (2, 0), "total": (2, 0)}
# By the key of the data that they are held against.
COMPARISONS = {
    "n": {
        "equals": (5, None),
        "not_equals": (None, 5.0),
        "gt": (4, 5),
        "gte": (5, 6),
        "lt": (6, 0),
        "lte": (5, 0),
        "one_of": ([4, 5], ["5", True]),
        "type": ("integer", "string"),
        "empty": (False, True),
        "exists": (True, False),
        "schema": ({"maximum": 5}, {"maximum": 4}),
    },
    "word": {"contains": ("ea", "ae"), "matches": ("^t", "^e"), "length": (3, 0)},
    "list": {
        "includes": ([2, 1], [2, 3]),
        "length": ({"gt": 1}, {"gt": 2}),
        "each": ({"gt": 0}, {"gt": 1}),
        "some": ({"gt": 1}, {"gt": 2}),
        "all": ([{"length": 2}], [{"length": 2}, {"length": 1}]),
    },
}
TOP = {
    "error": (False, True),
    "task": (False, "completed"),
    "text": ("green tea", ""),
    "data": ({"n": 5}, {"n": 5, "none": False}),
    "exact": (DATA, {"n": 5}),
    "paths": ({"$.none": None}, {"$.n": None}),
    "result": ({"$.content[0].type": "text"}, {"$.isError": False}),
    "schema": ({"required": ["n"]}, {"required": ["m"]}),
    "content": (["text", "image"], []),
    "mime_type": ("image/*", "text/*"),
    "progress": (False, True),
    "max_seconds": (600, 1e-9),
}
# About an app that has shown, called, opened and told what `tests/apps/test_opposites.py` says.
VIEW = {
    "visible": ("Total 5", "Total 6"),
    "not_visible": ("Total 6", "Total 5"),
    "message": ("green tea", "green"),
    "calls": ([{"tool": "add", "count": 2}], [{"tool": "add", "count": 1}]),
    "never": (["wipe"], ["card"]),
    "links": (["https://example.com/tea"], []),
    "model_context": (True, False),
    "readable": (True, {"contrast": 7}),
}
APP_CALL = {"with": ({"a": 1}, {"a": 2}), "count": (2, 0)}
LINK = {
    "equals": ("https://example.com/tea", "https://example.com"),
    "contains": ("tea", "coffee"),
    "not_contains": ("coffee", "tea"),
    "matches": ("tea$", "^tea"),
    "count": (1, 2),
}
CONTEXT = {"text": ("green tea", "green"), "data": ({"n": 5}, {"n": 6})}


def view_expectations():
    """Yields an expectation about an app that holds, and one that differs in one value and must fail."""
    for options, place in (
        (VIEW, lambda given: given),
        (APP_CALL, lambda given: {"calls": [{"tool": "add"} | given]}),
        (LINK, lambda given: {"links": [given]}),
        (CONTEXT, lambda given: {"model_context": given}),
        (TEXT, lambda given: {"model_context": {"text": given}}),
    ):
        for pair in alone_and_in_pairs(options):
            yield tuple(map(place, pair))


def alone_and_in_pairs(options):
    """Yields (holds, fails). The option that fails is alone, and then beside each other one."""
    for name, (holds, fails) in options.items():
        for other in ({}, *({key: pair[0]} for key, pair in options.items() if key != name)):
            yield other | {name: holds}, other | {name: fails}


def nestings(depth):
    """Yields functions that nest a comparison, and the value to fit it."""
    for keys in (keys for size in range(depth + 1) for keys in product(("all", "each", "some"), repeat=size)):

        def nest(check, value, keys=keys):
            for key in keys:
                check, value = ({key: [check]}, value) if key == "all" else ({key: check}, [value])
            return check, value

        yield nest


def expectations(depth):
    """Yields a step, an expectation of it that holds, and one that differs in one value and must fail."""
    for step, options, place in (
        (CALL, TOP, lambda given: given),
        (CALL, TEXT, lambda given: {"text": given}),
        (FAILING_CALL, ERROR, lambda given: {"error": given}),
        (FAILING_CALL, ERROR, lambda given: {"error": given | {"optional": True}}),
        (FAILING_CALL, TEXT, lambda given: {"error": True, "text": given}),
        (PROMPT, MESSAGES, lambda given: {"messages": given}),
        (ADD, PROGRESS, lambda given: {"progress": given}),
    ):
        for pair in alone_and_in_pairs(options):
            yield step, *map(place, pair)
    yield PROMPT, *({"messages": {role: {"not_contains": "coffee"}}} for role in ("user", "assistant"))
    for name, pair in NOTIFICATION.items():
        yield ADD, *({"notifications": [{"method": "progress", name: value}]} for value in pair)
    for (key, options), nest in product(COMPARISONS.items(), nestings(depth)):
        value = nest({}, DATA[key])[1]
        step = {"call": "answer", "with": {"result": RESULT | {"structuredContent": {"v": value}}}}
        for pair in alone_and_in_pairs(options):
            holds, fails = (nest(check, None)[0] for check in pair)
            yield step, {"paths": {"$.v": holds}}, {"paths": {"$.v": fails}}
            if holds is pair[0]:
                yield step, *({"result": {"$.structuredContent.v": check}} for check in pair)
