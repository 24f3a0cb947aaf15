"""Small documents and requests."""

import json

from mcprig.core.http_messages import ApiRequest
from mcprig.upstream.openapi import ApiDocument

TEXT, INTEGER, BOOLEAN = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


def document(paths, *, version="3.0.3", servers=({"url": "https://api.example.test"},), **components):
    return ApiDocument(
        {"openapi": version, "servers": list(servers), "paths": paths, "components": components}
    )


def request(url="/a", method="GET", body=b"", **headers):
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"content_type": "application/json"} | headers
    return ApiRequest(
        method=method,
        url=f"https://api.example.test{url}" if url.startswith("/") else url,
        headers={name.replace("_", "-"): value for name, value in headers.items()},
        body=body,
    )


def ref(name, kind="schemas"):
    return {"$ref": f"#/components/{kind}/{name}"}


def record(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def giving(**media):
    return {"responses": {"200": {"content": {"application/json": media}}}}
