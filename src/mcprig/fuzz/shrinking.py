"""Makes a failing value, or a failing row of calls, as small as it can be while it still fails."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import UNSET

from mcprig.core.jsonvalue import JsonObject, Path, compact, is_number, replaced, value_at

T = TypeVar("T")


class Shrinker:
    """`fails` says whether arguments still show the fault. It says no to all once its budget is spent."""

    def __init__(
        self, arguments: JsonObject, plain: JsonObject, fails: Callable[[JsonObject], Awaitable[bool]]
    ) -> None:
        self._best = arguments
        self._plain = plain
        self._fails = fails
        self._tried = {compact(arguments)}

    async def shrunk(self) -> JsonObject:
        before = None
        while before is not self._best:
            before = self._best
            await self._shrink(())
        return self._best

    async def _takes(self, path: Path, value: Any) -> bool:
        candidate = replaced(self._best, path, value)
        if (key := compact(candidate)) in self._tried:
            return False
        self._tried.add(key)
        if await self._fails(candidate):
            self._best = candidate
            return True
        return False

    async def _shrink(self, path: Path) -> None:
        value, plain = value_at(self._best, path), value_at(self._plain, path)
        # A value that does not matter is shown as an ordinary one, so that the one that does stands out.
        if (
            path
            and plain is not UNSET
            and not isinstance(value, dict | list)
            and (value == plain or await self._takes(path, plain))
        ):
            return
        if isinstance(value, dict):
            for key in list(value):
                if not await self._takes((*path, key), UNSET):
                    await self._shrink((*path, key))
        elif isinstance(value, list):
            kept = await fewest(value, lambda part: self._takes(path, part))
            for index in range(len(kept)):
                await self._shrink((*path, index))
        elif isinstance(value, str):
            await self._text(path, value)
        elif is_number(value):
            await self._number(path, value)
        elif value is True:
            await self._takes(path, False)

    async def _text(self, path: Path, text: str) -> None:
        if len(text) > 1 and await self._takes(path, "x" * len(text)) | (set(text) == {"x"}):
            await self._least(len(text), lambda length: self._takes(path, "x" * length))
        else:
            await fewest(list(text), lambda part: self._takes(path, "".join(part)))

    async def _number(self, path: Path, number: float) -> None:
        if isinstance(number, float):
            for simpler in (int(number), 0.5, round(number, 1)):
                if simpler == number == 0.5 or await self._takes(path, simpler):
                    break
        if type(number := value_at(self._best, path)) is int:
            sign = -1 if number < 0 and not await self._takes(path, -number) else 1
            await self._least(abs(number), lambda size: self._takes(path, sign * size))

    async def _least(self, size: int, takes: Callable[[int], Awaitable[bool]]) -> None:
        """From below, where a try that does not fail is quick, and then by halves."""
        low = -1
        for step in _steps_up_to(size):
            if await takes(step):
                size = step
                break
            low = step
        while size - low > 1:
            middle = low + 1 if low >= 10 and low in _steps_up_to(size) else (low + size) // 2
            low, size = (low, middle) if await takes(middle) else (middle, size)


def _steps_up_to(size: int) -> Iterator[int]:
    return (step for step in (0, 1, 2, *(10**power for power in range(1, 16))) if step < size)


async def fewest(items: Sequence[T], fails: Callable[[list[T]], Awaitable[bool]]) -> list[T]:
    """Takes out ever smaller runs of items, for as long as what is left still fails."""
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
