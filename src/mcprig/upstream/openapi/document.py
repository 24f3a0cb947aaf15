"""An OpenAPI document, as a judge of requests and a source of answers."""

from collections.abc import Iterator

from mcprig.core.http_messages import ApiAnswer, ApiMismatch, ApiRequest
from mcprig.core.jsonvalue import JsonObject, as_list, compact
from mcprig.core.text import clip
from mcprig.upstream.openapi.answers import AnswerMaker
from mcprig.upstream.openapi.media import JSON
from mcprig.upstream.openapi.operations import ApiOperation, operations_in
from mcprig.upstream.openapi.requests import RequestChecker
from mcprig.upstream.openapi.routes import RouteMatch, RouteTree
from mcprig.upstream.openapi.servers import ApiServers


class ApiDocument:
    def __init__(self, root: JsonObject) -> None:
        operations = list(operations_in(root))
        others = (server for operation in operations for server in operation.servers)
        self._servers = ApiServers([*(as_list(root.get("servers")) or [{"url": "/"}]), *others])
        self._routes = RouteTree(operations)
        self._checker = RequestChecker(root)
        self._answers = AnswerMaker(root)

    def mismatches(self, request: ApiRequest) -> list[ApiMismatch]:
        """Empty also for a request that the document is not about."""
        if (matches := self._matches(request)) is None:
            return []
        if checked := list(self._checked(request, matches)):
            return min((found for _, found in checked), key=len)
        if matches:
            path, allowed = matches[0].operations[0].path, _allowed(matches)
            return [ApiMismatch("method", f"{path} takes {allowed}, not {request.method}")]
        paths, _ = self._servers.paths_for(request.host, request.path)
        nearest = self._routes.nearest(paths[0] if paths else request.path)
        hint = f" The nearest is {nearest}" if nearest else ""
        hint += "" if paths else ", under the base path of one of its servers"
        return [ApiMismatch("path", f"the document has no path {clip(request.path)}.{hint}")]

    def answer(self, request: ApiRequest) -> ApiAnswer | None:
        """None for a request that the document is not about."""
        if (matches := self._matches(request)) is None:
            return None
        if len(found := _operations(request.method, matches)) > 1:
            best, _ = min(self._checked(request, matches), key=lambda each: len(each[1]))
            return self._answers.answer(best, request)
        if found:
            return self._answers.answer(found[0][0], request)
        status, message = (405, "Method Not Allowed") if matches else (404, "Not Found")
        headers = {"content-type": JSON} | ({"allow": _allowed(matches)} if matches else {})
        return ApiAnswer(status=status, headers=headers, body=compact({"message": message}).encode())

    def _matches(self, request: ApiRequest) -> list[RouteMatch] | None:
        paths, is_sure = self._servers.paths_for(request.host, request.path)
        matches = [match for path in paths for match in self._routes.matches(path)]
        return matches if matches or is_sure else None

    def _checked(
        self, request: ApiRequest, matches: list[RouteMatch]
    ) -> Iterator[tuple[ApiOperation, list[ApiMismatch]]]:
        for operation, match in _operations(request.method, matches):
            yield operation, self._checker.mismatches(operation, request, match.arguments(operation))


def _operations(method: str, matches: list[RouteMatch]) -> list[tuple[ApiOperation, RouteMatch]]:
    """Returns those of the best match that has the method. Templates of one shape give several."""
    for match in matches:
        for wanted in (method, "GET") if method == "HEAD" else (method,):
            if found := [(each, match) for each in match.operations if each.method == wanted]:
                return found
    return []


def _allowed(matches: list[RouteMatch]) -> str:
    return ", ".join(sorted({each.method for match in matches for each in match.operations}))
