"""Seeded choices that lean towards the values on which programs fail."""

from random import Random
from string import ascii_letters, digits

# Nothing here names a place outside the working folder, or does harm if a shell or a database reads it.
ODD_TEXTS = (
    "",
    ".",
    " ",
    "é",
    "0",
    "a b",
    "a\nb",
    "😀",
    "'",
    '"',
    "\\",
    "%",
    "\0",
    "-1",
    "null",
    "{}",
    "(",
    "a,b",
    "A",
    "日本語",
    "<a>&",
    "a/b",
    "a.txt",
    "__proto__",
    "constructor",
)
_ALPHABETS = (
    ascii_letters[:26],
    ascii_letters + digits,
    digits,
    ascii_letters + " _-.,:=@#+'",
    "aé€😀ß日\u05d0\u0301 ",
)
_MAGNITUDES = (1, 3, 10, 10, 100, 100, 1000, 10_000, 10**6)
_LENGTHS = (1, 3, 8, 8, 20, 80, 300)


class RandomChoices:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)

    def below(self, count: int) -> int:
        return int(self.random.random() * count)

    def integer(self, low: int, high: int) -> int:
        if self.below(12) == 0:
            return self.random.choice((low, high))
        centre, reach = min(max(0, low), high), self.random.choice(_MAGNITUDES)
        if high - low <= 10_000 and self.below(2):
            return self.random.randint(low, high)
        return self.random.randint(max(low, centre - reach * self.below(2)), min(high, centre + reach))

    def number(self, low: float, high: float) -> float:
        centre, reach = min(max(0, low), high), self.random.choice(_MAGNITUDES)
        value = self.random.uniform(max(low, centre - reach * self.below(2)), min(high, centre + reach))
        rounded = round(value, self.random.choice((None, 1, 2, 12)))
        return rounded if low <= rounded <= high else value

    def text(self, min_length: int, max_length: int | None) -> str:
        if self.below(5) == 0:
            text = self.random.choice(ODD_TEXTS)
        else:
            length = self.random.randint(1, self.random.choice(_LENGTHS))
            text = "".join(self.random.choices(self.random.choice(_ALPHABETS), k=length))
        return text.ljust(min_length, "x")[:max_length]
