"""Reading and comparing screenshots."""

from functools import reduce
from io import BytesIO

from msgspec import Struct
from PIL import Image, ImageChops, ImageStat

from mcprig.core.errors import BaselineUnusable

_FAINT = 8  # of 255


class ImageDifference(Struct):
    share: float  # of the pixels
    marked: bytes  # the new picture, faded, with those in red
    remark: str


def is_blank(png: bytes) -> bool:
    return all(high - low <= _FAINT for low, high in ImageStat.Stat(_read(png)).extrema)


def difference(baseline: bytes, actual: bytes) -> ImageDifference:
    """A pixel that only one of them has differs."""
    try:
        old = _read(baseline)
    except (OSError, ValueError, Image.DecompressionBombError):
        raise BaselineUnusable("the screenshot's baseline is no picture") from None
    new = _read(actual)
    whole = (max(old.width, new.width), max(old.height, new.height))
    changed = Image.new("L", whole, 255)
    most = reduce(ImageChops.lighter, ImageChops.difference(old, new).split())  # where both have pixels
    changed.paste(most.point(lambda amount: 255 * (amount > _FAINT)))
    marked = Image.blend(new.crop((0, 0, *whole)), Image.new("RGB", whole, "white"), 0.7)
    marked.paste("red", mask=changed)
    marked.save(saved := BytesIO(), "PNG")
    remark = f". It is {new.width} by {new.height} px, and was {old.width} by {old.height}"
    share = changed.histogram()[255] / (whole[0] * whole[1])
    return ImageDifference(share, saved.getvalue(), "" if old.size == new.size else remark)


def _read(png: bytes) -> Image.Image:
    with Image.open(BytesIO(png)) as picture:
        return picture.convert("RGB")
