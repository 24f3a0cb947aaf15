"""Holds requests against an OpenAPI 3.0 or 3.1 document, and answers them from it."""

from mcprig.upstream.openapi.document import ApiDocument

__all__ = ["ApiDocument"]
