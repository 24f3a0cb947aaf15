"""Changes a `requestState` so that it still reads as one, and only a check of its integrity can tell."""

from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from mcprig.core.jsonvalue import compact, leaves_of, load_json, replaced


def changed(state: str) -> str:
    if as_json := _changed_json(state):
        return as_json
    with suppress(ValueError):
        if as_json := _changed_json(urlsafe_b64decode(f"{state}==")):
            encode = b64encode if set("+/=") & set(state) else urlsafe_b64encode
            encoded = encode(as_json.encode()).decode()
            return encoded if encode is b64encode or len(state) % 4 == 0 else encoded.rstrip("=")
    return _changed_text(state)


def _changed_json(text: str | bytes) -> str | None:
    """In an envelope that is signed, the longest value is the signature or what it covers."""
    with suppress(ValueError, RecursionError):
        if isinstance(state := load_json(text), dict):
            values = [(path, value) for path, value in leaves_of(state) if type(value) in (str, int)]
            path, value = max(values, key=lambda each: len(str(each[1])))
            return compact(replaced(state, path, _changed_text(value) if type(value) is str else value + 1))
    return None


def _changed_text(text: str) -> str:
    """Not in the last characters of base64, some of whose bits do not count."""
    at = max(len(text.rstrip("=")) - 3, 0)
    return f"{text[:at]}{'b' if text[at : at + 1].lower() == 'a' else 'a'}{text[at + 1 :]}"
