"""The calls to try on one tool, in order: documented values, boundaries, mistakes, and then random ones."""

import math
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from msgspec import UNSET, structs

from mcprig.core.evidence import ValueOrigin
from mcprig.core.jsonvalue import JsonObject, Path, as_list, as_object, as_text, compact, leaves_of, value_at
from mcprig.fuzz.calls import FuzzCall
from mcprig.fuzz.random_choices import ODD_TEXTS, RandomChoices
from mcprig.fuzz.seen_values import SeenValues
from mcprig.schemas.examples import example_for, implied_type, plain_values, size_of
from mcprig.schemas.formats import SAMPLES
from mcprig.schemas.mistakes import mistakes
from mcprig.schemas.values import ValueMaker, item_schema, member_schema, range_of
from mcprig.schemas.walk import declared_types

_MAX_DEPTH = 4
_MAX_PLACES = 200
_LONG_TEXT = 5000
_LONG_LIST = 20
_MAX_REPEATS = 100  # in a row, before a schema counts as exhausted
# None is empty or 0, for which a tool may return before it has read its other arguments.
_LIKELY_VALUES = (1, 2, True, False, "10", *dict.fromkeys(first for first, *_ in SAMPLES.values()))

# A place is where a value can go: a call that contains its parent, its path, and its possible schemas.
Place = tuple[FuzzCall, Path, list[JsonObject]]


class InputGenerator:
    def __init__(self, tool: str, maker: ValueMaker, seen_values: SeenValues, seed: int) -> None:
        self.maker = maker
        self._seen_values = seen_values
        self._choices = RandomChoices(f"{seed} {tool}")
        plain = example_for(maker.schema)
        arguments = plain if maker.fits(plain) else maker.arguments(self._choices)
        self.is_possible = arguments is not None
        self.base = FuzzCall(tool=tool, arguments=arguments or {})
        self.base_works = False

    def likely(self) -> Iterator[FuzzCall]:
        """Yields calls that are likely to succeed: first with values from the server, then plain ones."""
        leaves = list(_leaves(self.base.arguments))
        for rank in range(3):
            call = self.base
            for path in leaves:
                options = (call.borrowing(path, seen) for seen in self._seen_values.candidates_for(path))
                call = next(islice(filter(self._is_valid, options), rank, None), call)
            if call is not self.base:
                yield call
        yield self.base
        for path in leaves[:3]:
            variants = (self.base.with_value(path, text) for text in ("example2", "."))
            yield from filter(self._is_valid, variants)

    def all(self, count: int) -> Iterator[FuzzCall]:
        places = list(islice(self._places(self.base, (), self.maker.shapes(self.maker.root)), _MAX_PLACES))
        documented = _round_robin(map(self._documented, places))
        boundaries = filter(self._is_valid, _round_robin(map(self._boundaries, places)))
        invalid: dict[Path, list[FuzzCall]] = {}
        for mistake in mistakes(self.maker, self.base.arguments):
            invalid.setdefault(mistake.path, []).append(structs.replace(self.base, mistake=mistake))
        planned = chain(
            [self.base],
            islice(chain(documented, boundaries), count * 5 // 8),
            islice(_round_robin(invalid.values()), max(1, count // 4)),
        )
        tried: set[str] = set()
        repeats = 0
        for call in chain(planned, iter(self._random, None)):
            key = compact([call.as_sent(), call.documented])
            repeats = repeats + 1 if key in tried else 0
            if not repeats:
                tried.add(key)
                yield call
            if len(tried) >= count or repeats > _MAX_REPEATS:
                return

    def around(self, call: FuzzCall) -> Iterator[FuzzCall]:
        """Yields calls that keep the documented value of `call`, and differ from it in one other place."""
        places = islice(self._places(call, (), self.maker.shapes(self.maker.root)), _MAX_PLACES)
        kept = call.documented
        others = (place for place in places if place[1][: len(kept)] != kept[: len(place[1])])
        return (
            other for other in _round_robin(map(self._likely_at, others)) if other.arguments != call.arguments
        )

    def with_new_text(self, call: FuzzCall, number: int) -> FuzzCall:
        """The call with the number after its first free text. Unchanged if it has none."""
        leaves = leaves_of(call.arguments)
        texts = ((path, value) for path, value in leaves if type(value) is str and path not in call.borrowed)
        variants = (call.with_value(path, f"{text}{number}") for path, text in texts)
        return next(filter(self._is_valid, variants), call)

    def _likely_at(self, place: Place) -> Iterator[FuzzCall]:
        parent_call, path, _ = place
        yield from self._documented(place)
        yield from filter(self._is_valid, (parent_call.with_value(path, value) for value in _LIKELY_VALUES))

    def _is_valid(self, call: FuzzCall) -> bool:
        return self.maker.fits(call.arguments)

    def _places(self, call: FuzzCall, path: Path, shapes: list[JsonObject]) -> Iterator[Place]:
        """Yields outer places first. Optional values are filled in, to reach the places inside them."""
        pending = [(call, path, shapes)]
        for call, path, shapes in pending:
            if path:
                yield call, path, shapes
            if len(path) >= _MAX_DEPTH:
                continue
            for shape in shapes:
                members: dict[str | int, Any] = {
                    name: member_schema(shape, name) for name in as_object(shape.get("properties"))
                }
                if is_array := "array" in declared_types(shape):
                    members = {0: item_schema(shape, 0)}
                value = value_at(call.arguments, path)
                if members and path and (not value or len(shapes) > 1):
                    value = next(plain_values(self.maker.schema, shape, str(path[-1])), UNSET)
                if members and isinstance(value, list if is_array else dict) and (value or not is_array):
                    parent_call = call.with_value(path, value) if path else call
                    for key, node in members.items():
                        pending.append((parent_call, (*path, key), self.maker.shapes(node)))

    def _documented(self, place: Place) -> Iterator[FuzzCall]:
        parent_call, path, shapes = place
        for shape in shapes:
            constant = [shape["const"]] if "const" in shape else []
            listed = {
                ValueOrigin.DEFAULT: [shape["default"]] if shape.get("default") is not None else [],
                ValueOrigin.EXAMPLE: as_list(shape.get("examples")),
                ValueOrigin.ENUM: as_list(shape.get("enum")) or constant,
            }
            for origin, values in listed.items():
                for value in values:
                    call = parent_call.with_value(path, value)
                    call.origin, call.documented = origin, path
                    has_parent = len(path) == 1 or value_at(self.base.arguments, path[:-1]) is not UNSET
                    call.rest_worked = self.base_works and has_parent
                    if self._is_valid(call):
                        yield call

    def _boundaries(self, place: Place) -> Iterator[FuzzCall]:
        parent_call, path, shapes = place
        seen = (parent_call.borrowing(path, each) for each in self._seen_values.candidates_for(path))
        edges = (
            parent_call.with_value(path, value)
            for shape in shapes
            for kind in declared_types(shape) or [implied_type(shape)]
            for value in self._edges(kind, shape, str(path[-1]))
        )
        return _round_robin([seen, edges])

    def _edges(self, kind: str, shape: JsonObject, name: str) -> list[Any]:
        if kind == "string":
            lengths = (size_of(shape, "minLength", 1), size_of(shape, "maxLength", _LONG_TEXT))
            if formatted := SAMPLES.get(as_text(shape.get("format"))):
                return list(formatted)
            return [*ODD_TEXTS[:4], *("x" * length for length in lengths), *ODD_TEXTS[4:]]
        if kind in ("integer", "number"):
            low, high = range_of(shape)
            bounds = [math.ceil(low), math.floor(high), math.floor(low) + 1, math.ceil(high) - 1]
            integers = [0, 1, -1, 2, 1000, 2**31, *bounds]
            numbers = [*integers[:3], 0.5, *integers[3:], -0.5, 1e-9, low, high]
            return integers if kind == "integer" else numbers
        if kind == "array":
            one_item = shape | {"maxItems": 1, "minItems": 1}
            single: list[Any] = next(plain_values(self.maker.schema, one_item, name), [])
            return [single * length for length in (0, 1, 2, min(size_of(shape, "maxItems", _LONG_LIST), 100))]
        if kind == "object":
            return [{}, *islice(plain_values(self.maker.schema, shape, name), 1)]
        return [False, True] if kind == "boolean" else [None]

    def _random(self) -> FuzzCall | None:
        choices = self._choices
        if (arguments := self.maker.arguments(choices)) is None:
            return None
        call = FuzzCall(tool=self.base.tool, arguments=arguments)
        if self.base_works and choices.below(2):  # stay near a call that gets past the tool's first checks
            kept = {name: value for name, value in self.base.arguments.items() if choices.below(2)}
            call = near if self._is_valid(near := self.base.with_arguments(arguments | kept)) else call
        for path in islice(_leaves(call.arguments), 10):
            if choices.below(3) == 0 and (known := self._seen_values.candidates_for(path)):
                borrowed = call.borrowing(path, choices.random.choice(known))
                call = borrowed if self._is_valid(borrowed) else call
        return call


def _leaves(arguments: JsonObject) -> Iterator[Path]:
    return (path for path, value in leaves_of(arguments) if type(value) in (str, int))


def _round_robin(sources: Any) -> Iterator[FuzzCall]:
    """Interleaves the sources, so that no argument uses up the examples before the others get any."""
    return filter(None, chain.from_iterable(zip_longest(*sources)))
