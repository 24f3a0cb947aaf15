"""Reading and comparing screenshots."""

from functools import reduce
from io import BytesIO

from msgspec import Struct
from PIL import Image, ImageChops, ImageStat

from mcprig.core.errors import BaselineUnusable

_TOLERANCE = 8  # a colour channel may differ by this much, out of 255


class ImageDifference(Struct):
    share: float  # the fraction of the pixels that differ
    marked: bytes  # the new picture, faded, with the differing pixels in red
    remark: str


def is_blank(png: bytes) -> bool:
    return all(high - low <= _TOLERANCE for low, high in ImageStat.Stat(_read(png)).extrema)


def difference(baseline: bytes, actual: bytes) -> ImageDifference:
    """If the sizes differ, a pixel that only one picture has counts as different."""
    try:
        old = _read(baseline)
    except (OSError, ValueError, Image.DecompressionBombError):
        raise BaselineUnusable("the screenshot's baseline is no picture") from None
    new = _read(actual)
    size = (max(old.width, new.width), max(old.height, new.height))
    changed = Image.new("L", size, 255)
    distance = reduce(ImageChops.lighter, ImageChops.difference(old, new).split())  # of the overlap
    changed.paste(distance.point(lambda amount: 255 * (amount > _TOLERANCE)))
    marked = Image.blend(new.crop((0, 0, *size)), Image.new("RGB", size, "white"), 0.7)
    marked.paste("red", mask=changed)
    marked.save(saved := BytesIO(), "PNG")
    remark = f". It is {new.width} by {new.height} px, and was {old.width} by {old.height}"
    share = changed.histogram()[255] / (size[0] * size[1])
    return ImageDifference(share, saved.getvalue(), "" if old.size == new.size else remark)


def _read(png: bytes) -> Image.Image:
    with Image.open(BytesIO(png)) as picture:
        return picture.convert("RGB")
