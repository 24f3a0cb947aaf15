"""Names and numbers that the MCP specification fixes."""

from enum import IntEnum, StrEnum

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28")
FIRST_MODERN = "2026-07-28"
LEGACY = tuple(revision for revision in REVISIONS if revision < FIRST_MODERN)
MODERN = tuple(revision for revision in REVISIONS if revision >= FIRST_MODERN)
TASKS_REVISION = "2025-11-25"
# This date is in the future, because servers take an earlier one for a legacy client's.
UNKNOWN_REVISION = "2099-01-01"
EVENT_STREAM = "text/event-stream"


class Era(StrEnum):
    LEGACY = "legacy"  # opens with `initialize`
    MODERN = "modern"  # stateless: every request carries `_meta`


def era_of(revision: str) -> Era:
    return Era.MODERN if revision >= FIRST_MODERN else Era.LEGACY


def since(first: str, among: tuple[str, ...] = REVISIONS) -> tuple[str, ...]:
    return tuple(revision for revision in among if revision >= first)


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    RESOURCE_NOT_FOUND = -32002
    HEADER_MISMATCH = -32020
    MISSING_CAPABILITY = -32021
    UNSUPPORTED_VERSION = -32022
    URL_ELICITATION_REQUIRED = -32042


META_VERSION = "io.modelcontextprotocol/protocolVersion"
META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META_CLIENT = "io.modelcontextprotocol/clientInfo"
META_LOG_LEVEL = "io.modelcontextprotocol/logLevel"
META_SERVER = "io.modelcontextprotocol/serverInfo"
META_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")

# The requests that act on one named thing, and the parameter that names it.
SUBJECT_PARAM = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
VERBS = {"tools/call": "call", "prompts/get": "prompt", "resources/read": "read"}  # mcprig's words for them

# What a server may ask of a client, and the capability that allows it.
CLIENT_CAPABILITY = {
    "roots/list": "roots",
    "sampling/createMessage": "sampling",
    "elicitation/create": "elicitation",
}

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
# Each change notification, and the member of a subscription's filter that asks for it.
CHANGE_FILTERS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    "notifications/resources/updated": "resourceSubscriptions",
}
