"""An endpoint with its credentials taken out, or with others in their place."""

import os
import re
import time
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from msgspec import structs

from mcprig.core.credentials import is_secret_name
from mcprig.core.jsonvalue import JsonObject, as_object
from mcprig.core.secrets import learn_secret
from mcprig.core.target import Endpoint

_SCHEME = re.compile(r"[A-Za-z][\w-]* +(?=\S)")
_PREFIX = re.compile(r"(?:[A-Za-z]{1,6}[-_]){1,2}")  # as in sk-live-, which names a kind of key
_JWT = re.compile(r"(eyJ[\w-]+)\.(eyJ[\w-]+)\.([\w-]*)")
_MIN_RANDOM_LENGTH = 8


def keys_of(endpoint: Endpoint) -> list[str]:
    """The credentials that the user gave as they are, without a scheme."""
    url = urlsplit(endpoint.url)
    in_headers = (value for name, value in endpoint.headers_with_bearer.items() if _is_key(name, value))
    in_query = (value for name, value in parse_qsl(url.query) if is_secret_name(name))
    bare = (value.removeprefix(_scheme_of(value)) for value in in_headers)
    return [*bare, *in_query, *filter(None, [url.password or url.username])]


def without_credentials(endpoint: Endpoint) -> Endpoint:
    headers = {name: value for name, value in endpoint.headers.items() if not _is_key(name, value)}
    url = _url_with(endpoint.url, None)
    return structs.replace(
        endpoint, url=url, headers=headers, bearer=None, credentials=None, is_anonymous=True
    )


def with_token(endpoint: Endpoint, token: str) -> Endpoint:
    """The token goes wherever the user's own credentials do. If there are none it is a bearer token."""
    headers = {name: _header_with(name, value, token) for name, value in endpoint.headers.items()}
    is_bearer = endpoint.bearer or endpoint.credentials or not keys_of(endpoint)
    url, bearer = _url_with(endpoint.url, token), token if is_bearer else None
    return structs.replace(without_credentials(endpoint), url=url, headers=headers, bearer=bearer)


def as_other_user(endpoint: Endpoint, token: str) -> Endpoint:
    """A key that goes with a bearer token, such as a gateway's, is kept."""
    headers = {name: value for name, value in endpoint.headers.items() if name.lower() != "authorization"}
    if endpoint.bearer or endpoint.credentials or headers != endpoint.headers:
        return structs.replace(endpoint, headers=headers, bearer=token, credentials=None)
    return with_token(endpoint, token)


def made_up_tokens(own: str | None, claims: JsonObject) -> dict[str, str]:
    """Tokens that nobody issued, by what they are. `claims` are for a JWT, unless `own` is one."""
    tokens = {"a made-up token": f"mcprig-made-up-{_random(32)}"}
    now = int(time.time())
    claims = {"sub": "mcprig", "client_id": "mcprig", "iat": now, "exp": now + 600} | claims
    header, payload, signature = _encoded({"alg": "RS256", "typ": "JWT"}), _encoded(claims), _random(344)
    if own and (jwt := _JWT.fullmatch(own)):
        header, payload, signature = jwt[1], jwt[2], _random(len(jwt[3]) or 44)[:-1] + "A"
    elif own:
        prefix = found[0] if (found := _PREFIX.match(own[:-_MIN_RANDOM_LENGTH])) else ""
        length = max(len(own) - len(prefix), _MIN_RANDOM_LENGTH)
        tokens["a made-up token of the same form as yours"] = prefix + _random(length)
    tokens["a JWT with a made-up signature"] = f"{header}.{payload}.{signature}"
    tokens['an unsigned JWT (alg "none")'] = f"{_encoded({'alg': 'none', 'typ': 'JWT'})}.{payload}."
    for token in tokens.values():  # it may hold the user's own claims, and a server may echo it
        learn_secret(token, "a made-up token")
    return tokens


def user_of(token: str | None) -> tuple[object, object] | None:
    """The issuer and the subject, if the token is a JWT that has one."""
    if token and (jwt := _JWT.fullmatch(token)):
        with suppress(ValueError, msgspec.DecodeError):
            claims = as_object(msgspec.json.decode(urlsafe_b64decode(jwt[2] + "==")))
            return (claims.get("iss"), claims["sub"]) if "sub" in claims else None
    return None


def _is_key(header: str, value: str) -> bool:
    return is_secret_name(header) or _scheme_of(value).strip().lower() == "bearer"


def _scheme_of(value: str) -> str:
    return found[0] if (found := _SCHEME.match(value)) else ""


def _header_with(name: str, value: str, token: str) -> str:
    if not _is_key(name, value):
        return value
    if name.lower() == "cookie":
        return re.sub(r"=[^;]*", lambda _: f"={token}", value)
    scheme = _scheme_of(value)
    return scheme + (b64encode(f"mcprig:{token}".encode()).decode() if scheme.lower() == "basic " else token)


def _url_with(url: str, token: str | None) -> str:
    parts = urlsplit(url)
    user = f"mcprig:{token}@" if token and parts.username else ""
    parts = parts._replace(netloc=user + parts.netloc.rpartition("@")[2])
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    if any(is_secret_name(name) for name, _ in pairs):
        replaced = ((name, token if is_secret_name(name) else value) for name, value in pairs)
        parts = parts._replace(query=urlencode([pair for pair in replaced if pair[1] is not None]))
    return parts.geturl()


def _random(length: int) -> str:
    return os.urandom(length).hex()[:length]


def _encoded(part: JsonObject) -> str:
    return urlsafe_b64encode(msgspec.json.encode(part)).decode().rstrip("=")
