"""Servers for the directories' requirements: one that meets them all, and tools whose hints are watched."""

from pathlib import Path
from uuid import uuid4

from tests.servers.faults_upstream import reporting, send
from tests.servers.sound import text
from tests.servers.variants import variant

NO_ARGUMENTS = {"type": "object"}


def hints(read_only=True, destructive=False, open_world=True):
    return {"readOnlyHint": read_only, "destructiveHint": destructive, "openWorldHint": open_world}


def listed(**fields):
    return {"title": "A tool", "annotations": hints()} | fields


@variant
def is_ready_for_directories(server):
    server.tools[:] = [server.add | listed()]


def _calling(server, name, act, annotations, schema=NO_ARGUMENTS):
    reporting(
        server,
        name,
        lambda **given: act(**given) or "done",
        **listed(annotations=annotations),
        inputSchema=schema,
    )


def _mutation(field):
    return lambda: send("/graphql", "POST", {"query": f"mutation {{ gone: {field}(id: 1) {{ id }} }}"})


@variant
def has_true_hints(server):
    server.tools.clear()
    _calling(server, "get_users", lambda: send("/users"), hints())
    _calling(server, "remove_user", lambda: send("/users/1", "DELETE"), hints(False, True))
    _calling(server, "star_user", _mutation("addStar"), hints(False, False))


@variant
def has_false_hints(server):
    def erase():
        Path("notes.txt").unlink(missing_ok=True)

    def read_with_a_cursor():
        send("/oauth/token", "POST", {})
        Path("tokens.json").write_text(uuid4().hex)
        send("/logs")
        send("/_search/scroll", "DELETE")

    url = {"type": "object", "properties": {"url": {"type": "string", "format": "uri"}}, "required": ["url"]}
    server.tools.clear()
    _calling(server, "peek", lambda: send("/users/1", "PATCH", {}), hints())
    _calling(server, "tidy", lambda: send("/users/1", "DELETE"), hints(False, False))
    _calling(server, "close", _mutation("deleteIssue"), hints(False, False))
    _calling(server, "erase", erase, hints(False, False, False))
    _calling(server, "fetch", lambda url: send(url), hints(open_world=False), url)
    _calling(server, "revoke", lambda: send("/auth/v1/admin/users/1", "DELETE"), hints(False, False))
    # None of these is contradicted.
    _calling(server, "create_user", lambda: send("/users", "POST", {}), hints())
    _calling(server, "remove_post", lambda: send("/posts/1/trash", "POST", {}), hints(False, False))
    _calling(server, "get_logs", read_with_a_cursor, hints())
    _calling(server, "search", lambda: send("/search", "POST", {}), hints())
    _calling(server, "own_account", lambda: send("/me"), hints(open_world=False))
    _calling(server, "undeclared", lambda: send("/users"), {})
    _calling(server, "delete_old", lambda: send("/users"), {})
    _calling(server, "provision", lambda: send("/users"), hints(False))
    _calling(server, "get_report", lambda: send("/report"), hints(False))
    _calling(server, "add_up", lambda: "3", hints())
    server.tool("refuses", lambda request: text("No such id: give another.", isError=True), **listed())

    def stops_early(request):
        return text("The list has no ids.", isError=True) if server.runs["undeclared"](request) else None

    server.tool("stops_early", stops_early, **listed())
