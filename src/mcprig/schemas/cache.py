"""Compiles each distinct schema once."""

from mcprig.core.jsonvalue import JsonObject, compact
from mcprig.schemas.validate import DRAFT_2020, Schema

# From this revision on, a schema that names no dialect is 2020-12. Before it, hosts took draft-07 too.
_FIRST_REVISION_WITH_DEFAULT_DIALECT = "2025-11-25"


class SchemaCache:
    def __init__(self) -> None:
        self._schemas: dict[tuple[str, bool], Schema] = {}

    def get(self, source: JsonObject, revision: str) -> Schema:
        key = (compact(source), revision >= _FIRST_REVISION_WITH_DEFAULT_DIALECT)
        if key not in self._schemas:
            self._schemas[key] = Schema(source, (DRAFT_2020,)) if key[1] else Schema(source)
        return self._schemas[key]
