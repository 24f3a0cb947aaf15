"""Names for files that are named after a test, a tool or a model. Every system takes them."""

import re
import unicodedata
from hashlib import sha256

_MAX_NAME_LENGTH = 60
_DEVICE = r"(?:con|conin\$|conout\$|prn|aux|nul|(?:com|lpt)[0-9¹²³]) *(?:\.|\Z)"
_ILLEGAL = re.compile(rf'[\x00-\x1f<>:"/\\|?*]|[. ]\Z|\A{_DEVICE}', re.IGNORECASE)


def is_legal_name(name: str) -> bool:
    """Windows is the strictest, and keeps names such as `aux.json` for devices."""
    return bool(name) and not _ILLEGAL.search(name)


def file_name(name: str) -> str:
    """Returns a name that is safe on every file system, and unique even where case is ignored."""
    return name if _plain(name) == name and is_legal_name(name) else name_with_digest(name)


def name_with_digest(name: str) -> str:
    return f"{_plain(name)}-{sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def folded(name: str) -> str:
    """Is equal for two names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFD", name).casefold()


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:_MAX_NAME_LENGTH]
