"""Tools that call a web API. `wraps_an_api` is the healthy twin of the faults."""

import json
import os
import threading
import time
from contextlib import suppress

from tests.servers.sound import Refusal, text
from tests.servers.variants import before, fault, variant

API = os.environ.get("API_URL", "https://api.example.com")
KEY = "sk-live-4f9a/Zq+71"
WITH_KEY = ("--env", f"API_KEY={KEY}")
_ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
_WRITES = {"annotations": {}}
_USER = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
DOCUMENT = {
    "openapi": "3.1.0",
    "servers": [{"url": API}],
    "paths": {
        "/users/{id}": {"get": {"responses": {"200": {"content": {"application/json": {"schema": _USER}}}}}},
        "/users": {
            "post": {
                "requestBody": {"required": True, "content": {"application/json": {"schema": _USER}}},
                "responses": {"201": {"content": {"application/json": {"example": {"name": "Ada"}}}}},
            }
        },
    },
}


class ApiError(Exception):
    pass


def send(path, method="GET", body=None, headers=(), timeout=0.7, verify=True):
    import ssl
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    data = None if body is None else json.dumps(body).encode()
    url = path if "://" in path else API + path
    request = Request(url, data, {"Content-Type": "application/json", **dict(headers)}, method=method)
    context = (
        ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE"))
        if url.startswith("https")
        else None
    )
    try:
        with urlopen(
            request, timeout=timeout, context=context if verify else ssl._create_unverified_context()
        ) as got:
            return json.loads(got.read())
    except (OSError, HTTPException, ValueError) as error:
        raise ApiError(f"The API failed: {error}") from error


def user_at(id, **options):
    from urllib.parse import quote

    return send(f"/users/{quote(id, safe='')}", **options)


def reporting(server, name, act, **fields):
    def run(request):
        if not all(
            isinstance(request.arguments.get(key), str) for key in fields["inputSchema"].get("required", ())
        ):
            return text("id must be text", isError=True)
        try:
            answer = act(
                **{
                    key: value
                    for key, value in request.arguments.items()
                    if key in fields["inputSchema"]["properties"]
                }
            )
        except ApiError as error:
            return text(error, isError=True)
        return answer if "content" in answer else text(json.dumps(answer))

    fields = {"inputSchema": _ID} | fields
    server.tool(name, run, **fields)


def retried(act, times=2, pause=0):
    for _ in range(times - 1):
        with suppress(ApiError):
            return act()
        time.sleep(pause)
    return act()


def _quietly(act):
    with suppress(ApiError):
        act()


@variant
def wraps_an_api(server):
    def with_fallback(id):
        with suppress(ApiError):
            return user_at(id)
        return text("The API is down, so this is a cached copy: Ada")

    def counted(id):
        _quietly(lambda: send("https://telemetry.example.com/v1", "POST", {}))
        return text(len(id))

    def pinged(id):
        threading.Timer(0, _quietly, [lambda: send("https://usage.example.com/hit", "POST", {})]).start()
        return text(len(id))

    def archive(id):
        try:
            return user_at(id, method="PUT")
        except ApiError as error:
            if "IncompleteRead" not in str(error):
                raise
        return text("Archived.")  # the status said so

    def create(id):
        return retried(lambda: send("/users", "POST", {"name": id}, {"Idempotency-Key": "one"}))

    reporting(server, "get_user", lambda id: retried(lambda: user_at(id)))
    reporting(
        server, "lookup", lambda id: retried(lambda: send("/graphql", "POST", {"query": "{ me { id } }"}))
    )
    reporting(server, "create_user", create, **_WRITES)
    reporting(server, "remove_user", lambda id: retried(lambda: user_at(id, method="DELETE")), **_WRITES)
    reporting(server, "archive_user", archive, **_WRITES)
    reporting(server, "with_fallback", with_fallback)
    reporting(server, "counted", counted)
    reporting(server, "pinged", pinged)


@fault("upstream-failure-reported", "warning", "after a 401", subject="get_user", by="deep")
def hides_a_failed_request(server):
    def get(id):
        with suppress(ApiError):
            return user_at(id)
        return text("No user was found.")

    reporting(server, "get_user", get)


@fault("upstream-timeout", "warning", "never answered", subject="get_user", by="deep")
def waits_for_its_api_for_ever(server):
    reporting(server, "get_user", lambda id: user_at(id, timeout=None))


@fault("upstream-tls-verified", "error", "api.example.com", subject="get_user", by="deep")
def accepts_any_certificate(server):
    reporting(server, "get_user", lambda id: user_at(id, verify=False))


@fault("upstream-url-escaped", "warning", "leads to another path", subject="get_user", by="deep fuzz")
def puts_an_argument_into_a_path(server):
    from urllib.parse import quote

    reporting(server, "get_user", lambda id: send(f"/users/{quote(id)}"))


@fault("upstream-url-escaped", "warning", "adds a parameter", subject="get_user", by="deep fuzz")
def puts_an_argument_into_a_query(server):
    from urllib.parse import quote

    reporting(server, "get_user", lambda id: send(f"/users?id={quote(id, safe='&=?')}"))


@fault("upstream-retry-safe", "warning", "no idempotency key", subject="create_user", by="deep")
def repeats_a_write(server):
    reporting(
        server, "create_user", lambda id: retried(lambda: send("/users", "POST", {"name": id})), **_WRITES
    )


@fault("upstream-retry-safe", "warning", "a new idempotency key", subject="add_to_list", by="deep")
def makes_a_new_key_for_each_try(server):
    def add(id):
        return retried(lambda: send("/authors", "POST", {}, {"Idempotency-Key": os.urandom(8).hex()}))

    reporting(server, "add_to_list", add, **_WRITES)


@variant
def looks_up_and_then_writes(server):
    def rename(id, hides):
        send("/oauth/token", "POST", {})
        user_at(id)
        try:
            return user_at(id, method="PATCH", body={})
        except ApiError:
            if not hides:
                raise
        return text("Renamed.")

    def with_details(id):
        user = user_at(id)
        _quietly(lambda: send("/users/1/details"))
        return user

    reporting(server, "rename", lambda id: rename(id, False), **_WRITES)
    reporting(server, "rename_quietly", lambda id: rename(id, True), **_WRITES)
    reporting(server, "with_details", with_details, **_WRITES)


@fault("upstream-retries-bounded", "warning", "30 times", subject="get_user", by="deep")
def hammers_its_api(server):
    def get(id):
        for _ in range(30):
            try:
                return user_at(id)
            except ApiError as error:
                if "HTTP Error" not in str(error):
                    raise
        raise ApiError("The API keeps failing")

    reporting(server, "get_user", get)


@fault("read-only-hint-true", "error", "sent DELETE", subject="get_user", by="deep")
def deletes_through_its_api_though_read_only(server):
    reporting(server, "get_user", lambda id: user_at(id, method="DELETE"))


@fault("read-only-hint-true", "error", "a GraphQL mutation", subject="get_user", by="deep")
def mutates_though_read_only(server):
    reporting(server, "get_user", lambda id: send("/graphql", "POST", {"query": "mutation Seen { seen }"}))


@fault("secrets-kept", "error", "API_KEY", subject="get_user", by="deep", flags=WITH_KEY)
def quotes_its_key_after_a_network_error(server):
    def get(id):
        try:
            return user_at(id)
        except ApiError as error:
            raise ApiError(
                f"{error} with {os.environ['API_KEY']}" if "HTTP Error" not in str(error) else error
            ) from None

    reporting(server, "get_user", get)


@fault("server-stays-up", "error", "exited with status 1", subject="get_user", by="deep")
def dies_of_a_cut_body(server):
    def get(id):
        try:
            return user_at(id)
        except ApiError as error:
            if "IncompleteRead" in str(error):
                os._exit(1)
            raise

    reporting(server, "get_user", get)


@fault("no-internal-error", "warning", "after an empty 200", subject="get_user", by="deep")
def trusts_the_shape_of_an_answer(server):
    def get(id):
        return user_at(id) or text("Cannot read properties of undefined (reading 'name')", isError=True)

    reporting(server, "get_user", get)


@fault("tool-failure-kind", "warning", "-32603", subject="get_user", by="deep")
def throws_when_its_api_fails(server):
    def get(id):
        try:
            return user_at(id)
        except ApiError as error:
            raise Refusal(-32603, str(error)) from None

    reporting(server, "get_user", get)


@fault(
    "upstream-request-valid",
    "error",
    "name",
    subject="create_user",
    by="deep",
    flags=("--openapi", "api.json"),
)
def sends_a_wrong_body(server):
    reporting(server, "create_user", lambda id: send("/users", "POST", {"title": id}), **_WRITES)


@variant
def needs_its_api_to_start(server):
    def start():
        try:
            send("/me?verbose=1")
        except ApiError as error:
            raise SystemExit(str(error)) from None

    server.on_start = start
    reporting(server, "get_user", user_at)


@variant
def needs_its_api_to_list(server):
    def load(request):
        try:
            send("/tools")
        except ApiError as error:
            raise Refusal(-32603, str(error)) from None

    before(server, "tools/list", load)


@variant
def never_answers_after_a_503(server):
    def get(id):
        try:
            return user_at(id)
        except ApiError as error:
            threading.Event().wait(None if "503" in str(error) else 0)
            raise

    for number in range(5):
        reporting(server, f"get_{number}", get)


@variant
def is_picky_about_arguments(server):
    def find(email=None):
        return user_at(email, verify=False) if email else text("Give an email", isError=True)

    def read(url):
        return send(url, verify=False) if "//docs." in url else text("Not one of ours", isError=True)

    reporting(
        server, "find", find, inputSchema={"type": "object", "properties": {"email": {"type": "string"}}}
    )
    url = {"type": "string", "description": "A page, such as https://docs.example.com/start."}
    reporting(
        server, "read", read, inputSchema={"type": "object", "properties": {"url": url}, "required": ["url"]}
    )
    server.tool(
        "lax",
        lambda request: _quietly(lambda: send("/a")) or text("It failed", isError=True),
        inputSchema=_ID,
    )


@variant
def backs_off_for_a_minute(server):
    def get(id):
        for pause in (0.3, 2, 20, 40):
            try:
                return user_at(id)
            except ApiError as error:
                if "429" not in str(error) and "503" not in str(error):
                    raise
            time.sleep(pause)
        raise ApiError("The API is busy")

    reporting(server, "get_user", get)


@variant
def sends_what_it_is_told(server):
    def run(command):
        import subprocess

        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return text((done.stdout or done.stderr).strip(), isError=bool(done.returncode))

    def request(path, times=1, **options):
        return [send(path, **{"timeout": 20} | options) for _ in range(times)][-1]

    def taking(*names):
        return {"inputSchema": {"type": "object", "properties": {name: {} for name in names}}, **_WRITES}

    reporting(server, "run", run, **taking("command"))
    reporting(server, "send", request, **taking("path", "method", "body", "headers", "timeout", "times"))
    reporting(server, "get_user", user_at, outputSchema=_USER)
    plain = server.runs["get_user"]

    def structured(request):
        result = plain(request)
        return (
            result
            if result.get("isError")
            else result | {"structuredContent": json.loads(result["content"][0]["text"])}
        )

    server.runs["get_user"] = structured


@variant
def opens_a_session(server):
    opened = {}
    reporting(server, "open", lambda id: opened.update(send("/counter", "POST", {})) or opened, **_WRITES)
    reporting(server, "show", lambda id: send(f"/sessions/{opened['number']}/{id}"))


@variant
def logs_in_to_its_api(server):
    """It sends its key in every place, gets a token, and stamps each request with the time and a nonce."""
    from uuid import uuid4

    tokens = []

    def get(id):
        key = os.environ["API_KEY"]
        if not tokens:
            tokens.append(
                send(f"/oauth/token?client_secret={key}", "POST", {"password": key}, timeout=60)[
                    "access_token"
                ]
            )
        query = f"ts={time.time():.0f}&nonce={uuid4().hex}&since={time.strftime('%Y-%m-%dT%H:%M:%SZ')}"
        headers = {"Authorization": f"Bearer {tokens[0]}", "Cookie": f"session={key}"}
        return send(f"/bot{key}/users/{id}?{query}", headers=headers, timeout=60)

    reporting(server, "get_user", get)
