"""Shrinks a failing value, or a failing sequence of calls, as far as it still fails."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, Path, compact, is_number, replaced, value_at

T = TypeVar("T")


class Shrinker:
    """`fails` tells whether arguments still show the fault. It returns False once its budget is spent."""

    def __init__(
        self, arguments: JsonObject, plain: JsonObject, fails: Callable[[JsonObject], Awaitable[bool]]
    ) -> None:
        self._best = arguments
        self._plain = plain
        self._fails = fails
        self._tried = {compact(arguments)}

    async def shrink(self) -> JsonObject:
        before = None
        while before is not self._best:
            before = self._best
            await self._shrink_at(())
        return self._best

    async def _try_value(self, path: Path, value: Any) -> bool:
        candidate = replaced(self._best, path, value)
        if (key := compact(candidate)) in self._tried:
            return False
        self._tried.add(key)
        if await self._fails(candidate):
            self._best = candidate
            return True
        return False

    async def _shrink_at(self, path: Path) -> None:
        value, plain = value_at(self._best, path), value_at(self._plain, path)
        # A value that does not matter is shown as an ordinary one, so that the one that does stands out.
        has_plain_value = path and plain is not UNSET and not isinstance(value, dict | list)
        if has_plain_value and (value == plain or await self._try_value(path, plain)):
            return
        if isinstance(value, dict):
            for key in list(value):
                if not await self._try_value((*path, key), UNSET):
                    await self._shrink_at((*path, key))
        elif isinstance(value, list):
            kept = await shrink_list(value, lambda part: self._try_value(path, part))
            for index in range(len(kept)):
                await self._shrink_at((*path, index))
        elif isinstance(value, str):
            await self._shrink_text(path, value)
        elif is_number(value):
            await self._shrink_number(path, value)
        elif value is True:
            await self._try_value(path, False)

    async def _shrink_text(self, path: Path, text: str) -> None:
        if len(text) > 1 and await self._try_value(path, "x" * len(text)) | (set(text) == {"x"}):
            await self._shrink_size(len(text), lambda length: self._try_value(path, "x" * length))
        else:
            await shrink_list(list(text), lambda part: self._try_value(path, "".join(part)))

    async def _shrink_number(self, path: Path, number: float) -> None:
        if isinstance(number, float):
            for simpler in (int(number), 0.5, round(number, 1)):
                if simpler == number == 0.5 or await self._try_value(path, simpler):
                    break
        if type(number := value_at(self._best, path)) is int:
            sign = -1 if number < 0 and not await self._try_value(path, -number) else 1
            await self._shrink_size(abs(number), lambda size: self._try_value(path, sign * size))

    async def _shrink_size(self, size: int, fails: Callable[[int], Awaitable[bool]]) -> None:
        """Tries small sizes first, because they are quick to test, and then bisects."""
        low = -1
        for step in _steps_up_to(size):
            if await fails(step):
                size = step
                break
            low = step
        while size - low > 1:
            middle = low + 1 if low >= 10 and low in _steps_up_to(size) else (low + size) // 2
            low, size = (low, middle) if await fails(middle) else (middle, size)


def _steps_up_to(size: int) -> Iterator[int]:
    return (step for step in (0, 1, 2, *(10**power for power in range(1, 16))) if step < size)


async def shrink_list(items: Sequence[T], fails: Callable[[list[T]], Awaitable[bool]]) -> list[T]:
    """Removes ever smaller chunks of the items, as long as the rest still fails."""
    kept, width = list(items), len(items)
    while width:
        start = 0
        while start < len(kept):
            if await fails(candidate := kept[:start] + kept[start + width :]):
                kept = candidate
            else:
                start += width
        width = min(width // 2, len(kept))
    return kept
