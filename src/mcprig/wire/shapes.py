"""What a server's messages must look like. Unknown fields are allowed: SDKs send newer ones to older clients.

Tool schemas, content blocks and the fields that 2026-07-28 added to every result are left open here,
because a rule of its own explains each of them better.
"""

from typing import Annotated, Any, Literal, Required, TypedDict

import msgspec

from mcprig.core.jsonvalue import JsonObject, as_text
from mcprig.core.protocol import FIRST_MODERN, LEGACY, MODERN, REVISIONS, since

Role = Literal["user", "assistant"]
Id = int | str
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class ShapeWithMeta(TypedDict, total=False):
    _meta: JsonObject


class Annotations(TypedDict, total=False):
    audience: list[Role]
    priority: Share
    lastModified: str


class Icon(TypedDict, total=False):
    src: Required[str]
    mimeType: str
    sizes: list[str]
    theme: Literal["dark", "light"]


class NamedShape(TypedDict, total=False):
    name: Required[str]
    title: str
    description: str


class ListedShape(NamedShape, ShapeWithMeta, total=False):
    icons: list[Icon]


class Implementation(NamedShape, total=False):
    version: Required[str]
    icons: list[Icon]
    websiteUrl: str


class ListCapability(TypedDict, total=False):
    listChanged: bool


class ResourcesCapability(ListCapability, total=False):
    subscribe: bool


class Capabilities(TypedDict, total=False):
    tools: ListCapability
    prompts: ListCapability
    resources: ResourcesCapability
    logging: JsonObject
    completions: JsonObject
    tasks: JsonObject
    experimental: dict[str, JsonObject]
    extensions: dict[str, JsonObject]


class OpeningResult(ShapeWithMeta, total=False):
    capabilities: Required[Capabilities]
    instructions: str


class InitializeResult(OpeningResult):
    protocolVersion: str
    serverInfo: Implementation


class DiscoverResult(OpeningResult):
    supportedVersions: list[str]


class ToolAnnotations(TypedDict, total=False):
    title: str
    readOnlyHint: bool
    destructiveHint: bool
    idempotentHint: bool
    openWorldHint: bool


class ExecutionShape(TypedDict, total=False):
    taskSupport: Literal["forbidden", "optional", "required"]


class ToolShape(ListedShape, total=False):
    annotations: ToolAnnotations
    execution: ExecutionShape


class ResourceMetadata(ListedShape, total=False):
    annotations: Annotations
    mimeType: str


class ResourceShape(ResourceMetadata, total=False):
    uri: Required[str]
    size: int


class TemplateShape(ResourceMetadata):
    uriTemplate: str


class PromptArgument(NamedShape, total=False):
    required: bool


class PromptShape(ListedShape, total=False):
    arguments: list[PromptArgument]


class ListPage(ShapeWithMeta, total=False):
    nextCursor: str


class ToolsPage(ListPage):
    tools: list[ToolShape]


class ResourcesPage(ListPage):
    resources: list[ResourceShape]


class TemplatesPage(ListPage):
    resourceTemplates: list[TemplateShape]


class PromptsPage(ListPage):
    prompts: list[PromptShape]


class ContentBlock(ShapeWithMeta, total=False):
    annotations: Annotations


class TextBlock(ContentBlock):
    text: str


class MediaBlock(ContentBlock):
    data: str
    mimeType: str


class ResourceContents(ShapeWithMeta, total=False):
    uri: Required[str]
    mimeType: str


class EmbeddedBlock(ContentBlock):
    resource: ResourceContents


class ToolResultShape(ShapeWithMeta, total=False):
    content: Required[list[JsonObject]]
    isError: bool


class ObjectToolResultShape(ToolResultShape, total=False):
    structuredContent: JsonObject


class ReadResult(ShapeWithMeta):
    contents: list[ResourceContents]


class PromptMessage(TypedDict):
    role: Role
    content: JsonObject


class GetPromptResult(ShapeWithMeta, total=False):
    messages: Required[list[PromptMessage]]
    description: str


class CompletionValues(TypedDict, total=False):
    values: Required[list[str]]
    total: int
    hasMore: bool


class CompleteResult(ShapeWithMeta):
    completion: CompletionValues


class InputRequest(TypedDict, total=False):
    method: Required[Literal["roots/list", "sampling/createMessage", "elicitation/create"]]
    params: JsonObject


class InputRequired(ShapeWithMeta, total=False):
    inputRequests: dict[str, InputRequest]
    requestState: str


class ProgressParams(ShapeWithMeta, total=False):
    progressToken: Required[Id]
    progress: Required[float]
    total: float
    message: str


class LogMessageParams(ShapeWithMeta, total=False):
    level: Required[Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]]
    data: Required[Any]
    logger: str


class CancelledParams(ShapeWithMeta, total=False):
    requestId: Id
    reason: str


class ResourceUpdatedParams(ShapeWithMeta):
    uri: str


class AcknowledgedParams(ShapeWithMeta):
    notifications: JsonObject


class ElicitationEndedParams(TypedDict):
    elicitationId: str


class TaskFields(TypedDict, total=False):
    taskId: Required[str]
    status: Required[Literal["working", "input_required", "completed", "failed", "cancelled"]]
    createdAt: Required[str]
    lastUpdatedAt: Required[str]
    statusMessage: str


class TaskShape(TaskFields, total=False):
    ttl: Required[float | None]
    pollInterval: float


class TasksPage(ListPage):
    tasks: list[JsonObject]


class TaskError(TypedDict):
    code: int
    message: str


class ExtensionTaskShape(TaskFields, total=False):
    ttlMs: Required[float | None]
    pollIntervalMs: float
    inputRequests: dict[str, InputRequest]
    result: JsonObject
    error: TaskError


class SamplingMessage(TypedDict):
    role: Role
    content: JsonObject | list[JsonObject]


class ModelHint(TypedDict, total=False):
    name: str


class ModelPreferences(TypedDict, total=False):
    hints: list[ModelHint]
    costPriority: Share
    speedPriority: Share
    intelligencePriority: Share


class SamplingRequest(ShapeWithMeta, total=False):
    messages: Required[list[SamplingMessage]]
    maxTokens: Required[int]
    includeContext: Literal["none", "thisServer", "allServers"]
    metadata: JsonObject
    modelPreferences: ModelPreferences
    stopSequences: list[str]
    systemPrompt: str
    temperature: float


class FormSchema(TypedDict, total=False):
    type: Required[Literal["object"]]
    properties: Required[dict[str, JsonObject]]
    required: list[str]


class FormRequest(ShapeWithMeta, total=False):
    message: Required[str]
    requestedSchema: Required[FormSchema]
    mode: Literal["form"]


class UrlRequest(ShapeWithMeta):
    message: str
    url: str


class NumberedUrlRequest(UrlRequest):
    elicitationId: str


class FieldShape(TypedDict, total=False):
    title: str
    description: str


class TextField(FieldShape, total=False):
    format: Literal["date", "date-time", "email", "uri"]
    minLength: int
    maxLength: int
    default: str


class NumberField(FieldShape, total=False):
    minimum: float
    maximum: float
    default: float


class BooleanField(FieldShape, total=False):
    default: bool


class TitledChoice(TypedDict):
    const: str
    title: str


class ChoiceItems(TypedDict, total=False):
    enum: list[str]
    anyOf: list[TitledChoice]


class ChoicesField(FieldShape, total=False):
    items: Required[ChoiceItems]
    minItems: int
    maxItems: int
    default: list[str]


_FORM_FIELDS: dict[str, type] = {
    "string": TextField,
    "number": NumberField,
    "integer": NumberField,
    "boolean": BooleanField,
    "array": ChoicesField,
}
_RESULTS: dict[str, type] = {
    "initialize": InitializeResult,
    "server/discover": DiscoverResult,
    "tools/list": ToolsPage,
    "tools/call": ToolResultShape,
    "resources/list": ResourcesPage,
    "resources/templates/list": TemplatesPage,
    "resources/read": ReadResult,
    "prompts/list": PromptsPage,
    "prompts/get": GetPromptResult,
    "completion/complete": CompleteResult,
}
# The params of each request and notification from a server, and the revisions that define it.
UNPROMPTED: dict[str, tuple[type, tuple[str, ...]]] = {
    "notifications/progress": (ProgressParams, REVISIONS),
    "notifications/message": (LogMessageParams, REVISIONS),
    "notifications/cancelled": (CancelledParams, REVISIONS),
    "notifications/resources/updated": (ResourceUpdatedParams, REVISIONS),
    "notifications/resources/list_changed": (ShapeWithMeta, REVISIONS),
    "notifications/tools/list_changed": (ShapeWithMeta, REVISIONS),
    "notifications/prompts/list_changed": (ShapeWithMeta, REVISIONS),
    "notifications/tasks/status": (ShapeWithMeta, since("2025-11-25")),
    "notifications/tasks": (ShapeWithMeta, MODERN),
    "notifications/elicitation/complete": (ElicitationEndedParams, ("2025-11-25",)),
    "notifications/subscriptions/acknowledged": (AcknowledgedParams, MODERN),
    "sampling/createMessage": (SamplingRequest, LEGACY),
    "elicitation/create": (FormRequest, since("2025-06-18", LEGACY)),
}
# Each type of content block, and the revision that brought it.
BLOCKS: dict[str, tuple[type, str]] = {
    "text": (TextBlock, "2024-11-05"),
    "image": (MediaBlock, "2024-11-05"),
    "resource": (EmbeddedBlock, "2024-11-05"),
    "audio": (MediaBlock, "2025-03-26"),
    "resource_link": (ResourceShape, "2025-06-18"),
}


def result_shape(method: str, revision: str) -> type:
    if method == "tools/call" and "2025-06-18" <= revision < FIRST_MODERN:
        return ObjectToolResultShape
    return _RESULTS.get(method, ShapeWithMeta)


def params_shape(method: str, params: JsonObject, revision: str) -> type:
    if method == "elicitation/create" and params.get("mode") == "url":
        return UrlRequest if revision >= FIRST_MODERN else NumberedUrlRequest
    return UNPROMPTED[method][0]


def form_field_mismatch(field: JsonObject, revision: str) -> str | None:
    kind = as_text(field.get("type"))
    if kind not in _FORM_FIELDS or (kind == "array" and revision < "2025-11-25"):
        return f"a form has no field of type {kind}" if kind else "it does not have one type"
    if fault := mismatch(field, _FORM_FIELDS[kind]):
        return fault
    if kind != "array" or "anyOf" in (items := field["items"]):
        return None
    return None if "enum" in items and items.get("type") == "string" else "its items are no choice of strings"


def mismatch(value: Any, shape: type) -> str | None:
    """Where and how `value` differs from `shape`, or None if it fits."""
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).replace("`", "").partition(" - at ")
        problem = problem.replace("Object missing", "missing").replace("Expected", "expected")
        return f"{place or '$'}: {problem[0].lower()}{problem[1:]}"
    return None
