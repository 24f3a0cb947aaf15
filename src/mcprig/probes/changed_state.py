"""Changes a `requestState` so that it still reads as one, and only a check of its integrity can tell."""

from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from mcprig.core.jsonvalue import compact, load_json

_MEMBER = {"mcprig": True}  # a value of the server's is not changed, since it may name what a tool acts on


def changed(state: str) -> str:
    if with_more := _with_a_member(state):
        return with_more
    with suppress(ValueError):
        if with_more := _with_a_member(urlsafe_b64decode(f"{state}==")):
            encode = b64encode if set("+/=") & set(state) else urlsafe_b64encode
            encoded = encode(with_more.encode()).decode()
            return encoded if encode is b64encode or len(state) % 4 == 0 else encoded.rstrip("=")
    # Not the last characters of base64, some of whose bits do not count.
    at = max(len(state.rstrip("=")) - 3, 0)
    return f"{state[:at]}{'b' if state[at : at + 1].lower() == 'a' else 'a'}{state[at + 1 :]}"


def _with_a_member(text: str | bytes) -> str | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := load_json(text), dict):
            return compact(value | _MEMBER)
    return None
