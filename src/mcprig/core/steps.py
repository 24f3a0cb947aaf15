"""What a test does and what it expects. These types are also the spec file's syntax, and its JSON Schema."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType, field

from mcprig.core.apps import Profile
from mcprig.core.catalog import ListKind
from mcprig.core.command_text import split_command
from mcprig.core.jsonvalue import JsonObject, as_object, as_words
from mcprig.core.syntax import StrictStruct, Word
from mcprig.core.target import Readiness
from mcprig.core.tasks import TaskMode

AS_DIGITS = "as digits"
_DIGITS = Meta(extra={AS_DIGITS: True})  # the number stands for its digits, as they were typed
Text = str | Annotated[int, _DIGITS] | Annotated[float, _DIGITS]
Needle = Word | Annotated[int, _DIGITS] | Annotated[float, _DIGITS]
Needles = Needle | Annotated[list[Needle], Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Count = Annotated[int, Meta(ge=0)]
CommandLine = Word | Annotated[list[Text], Meta(min_length=1)]
JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]


# No key of an expectation takes null for "not given", or a forgotten value would switch it off.
class TextMatch(StrictStruct):
    equals: Text | UnsetType = UNSET
    contains: Needles | UnsetType = UNSET
    not_contains: Needles | UnsetType = UNSET
    matches: Word | UnsetType = UNSET


class ErrorMatch(StrictStruct):
    """A tool error is an isError result. A protocol error is a JSON-RPC error."""

    kind: Literal["tool", "protocol"] | UnsetType = UNSET
    code: int | UnsetType = UNSET
    contains: Needles | UnsetType = UNSET
    matches: Word | UnsetType = UNSET
    optional: bool = False


class Comparison(StrictStruct):
    """All that are given must hold."""

    equals: Any = UNSET
    not_equals: Any = UNSET
    gt: float | str | UnsetType = UNSET
    gte: float | str | UnsetType = UNSET
    lt: float | str | UnsetType = UNSET
    lte: float | str | UnsetType = UNSET
    one_of: Annotated[list[Any], Meta(min_length=1)] | UnsetType = UNSET
    contains: Any = UNSET
    includes: Annotated[list[Any], Meta(min_length=1)] | UnsetType = UNSET
    matches: Word | UnsetType = UNSET
    type: JsonType | UnsetType = UNSET
    length: "Count | Comparison | UnsetType" = UNSET
    empty: bool | UnsetType = UNSET
    exists: bool | UnsetType = UNSET
    schema: Annotated[JsonObject, Meta(min_length=1)] | UnsetType = UNSET
    each: "Comparison | UnsetType" = UNSET
    some: "Comparison | UnsetType" = UNSET
    all: "Annotated[list[Comparison], Meta(min_length=1)] | UnsetType" = UNSET


PathChecks = Annotated[
    dict[str, Comparison | list[Any] | str | float | int | bool | None], Meta(min_length=1)
]


Role = Literal["user", "assistant"]
BlockType = Literal["text", "image", "audio", "resource", "resource_link"]


class MessagesMatch(StrictStruct):
    count: Count | UnsetType = UNSET
    roles: list[Role] | UnsetType = UNSET
    user: Text | TextMatch | UnsetType = UNSET
    assistant: Text | TextMatch | UnsetType = UNSET


class NotificationMatch(StrictStruct):
    method: Word
    params: JsonObject = {}
    count: Count | UnsetType = UNSET  # by default, at least one


class ProgressMatch(StrictStruct):
    min_count: Annotated[int, Meta(ge=1)] = 1
    final: float | UnsetType = UNSET
    total: float | UnsetType = UNSET


class SnapshotMatch(StrictStruct):
    name: Word | None = None
    mask: list[str] = []  # JSONPaths into the data
    mask_text: list[Word] = []  # regular expressions, on every string


class ScreenshotMatch(StrictStruct):
    name: Word | None = None
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = 0.0  # the share of pixels that may differ


class ReadableMatch(StrictStruct):
    contrast: Annotated[float, Meta(gt=1, le=21)] = 3.0  # WCAG's ratio. It asks for 4.5 of small text


class LinkMatch(TextMatch):
    count: Count | UnsetType = UNSET  # by default, at least one


class ContextMatch(StrictStruct):
    """What an app last told the model, with ui/update-model-context."""

    text: Text | TextMatch | UnsetType = UNSET
    data: Annotated[JsonObject, Meta(min_length=1)] | UnsetType = UNSET


class CallMatch(StrictStruct):
    tool: Word
    arguments: JsonObject = field(default_factory=dict, name="with")
    lenient: bool = False  # "5" matches 5, and a call counts though its arguments were refused
    count: Count | UnsetType = UNSET  # of an app's calls. By default, at least one


class RequestPattern(StrictStruct):
    """A request to the server's API, as "GET https://host/path". What is not named is not compared."""

    request: Word
    headers: dict[str, Text] = {}
    query: dict[str, Text | bool | list[Text]] = {}
    json: Any = UNSET
    text: Text | TextMatch | UnsetType = UNSET


class RequestMatch(RequestPattern):
    count: Count | UnsetType = UNSET  # by default, at least one


Share = Annotated[float, Meta(ge=0, le=1)]
Calls = Annotated[list[Word | CallMatch], Meta(min_length=1)]


class CriterionEntry(StrictStruct):
    rubric: Word | None = None  # a built-in criterion has its own
    threshold: Share | None = None
    ui: bool = False  # it is about the screenshot


Criteria = (
    Annotated[list[Word], Meta(min_length=1)]
    | Annotated[dict[str, Word | CriterionEntry | None], Meta(min_length=1)]
)
AGENT_KEYS = ("calls", "in_order", "never", "max_calls", "mentions")
JUDGE_KEYS = ("rubric", "ui", "criteria", "judge_prompt", "threshold")
VIEW_KEYS = (
    *("visible", "not_visible", "message", "links", "model_context", "readable", "fits", "screenshot"),
    *("calls", "never"),
)


class Expect(StrictStruct):
    """With no `error`, the step must succeed."""

    error: bool | ErrorMatch = False
    task: bool | Literal["completed", "failed", "cancelled"] | UnsetType = UNSET
    text: Text | TextMatch | UnsetType = UNSET
    data: Any = UNSET
    exact: Any = UNSET
    paths: PathChecks | UnsetType = UNSET
    result: PathChecks | UnsetType = UNSET
    schema: Annotated[JsonObject, Meta(min_length=1)] | UnsetType = UNSET
    content: list[BlockType] | UnsetType = UNSET
    mime_type: Word | UnsetType = UNSET
    messages: MessagesMatch | UnsetType = UNSET
    notifications: Annotated[list[NotificationMatch], Meta(min_length=1)] | UnsetType = UNSET
    progress: bool | ProgressMatch | UnsetType = UNSET
    requests: list[Word | RequestMatch] | UnsetType = UNSET
    max_seconds: Seconds | UnsetType = UNSET
    calls: Calls | UnsetType = UNSET
    in_order: Calls | UnsetType = UNSET
    never: Annotated[list[Word], Meta(min_length=1)] | UnsetType = UNSET
    max_calls: Count | UnsetType = UNSET
    mentions: Needles | UnsetType = UNSET
    rubric: Word | UnsetType = UNSET
    ui: Word | UnsetType = UNSET
    criteria: Criteria | UnsetType = UNSET
    judge_prompt: Word | UnsetType = UNSET
    threshold: Share | UnsetType = UNSET
    visible: Needles | UnsetType = UNSET
    not_visible: Needles | UnsetType = UNSET
    message: Text | TextMatch | UnsetType = UNSET
    links: list[Word | LinkMatch] | UnsetType = UNSET
    model_context: bool | ContextMatch | UnsetType = UNSET
    readable: bool | ReadableMatch | UnsetType = UNSET
    fits: bool | UnsetType = UNSET
    screenshot: bool | ScreenshotMatch | UnsetType = UNSET
    snapshot: bool | SnapshotMatch | UnsetType = UNSET

    @property
    def needs_a_judge(self) -> bool:
        return bool(self.rubric or self.ui or self.criteria or self.judge_prompt)


SUCCESS = Expect()


class CompletionRequest(StrictStruct):
    argument: Word
    prompt: Word | None = None
    resource: Word | None = None
    value: Text = ""


class ElementQuery(StrictStruct):
    """Something in an app: by its role and name, by its label or placeholder, or by its text."""

    role: Word | None = None
    name: Needle | None = None
    label: Needle | None = None
    text: Needle | None = None
    nth: Annotated[int, Meta(ge=1)] | None = None  # picks one if several match


class FieldInput(ElementQuery, kw_only=True):
    value: Text


Repeats = Annotated[int, Meta(ge=1, le=20)]


class ElementClick(ElementQuery):
    times: Repeats = 1  # 2 is a double click


class KeyPress(ElementQuery, kw_only=True):
    """On the element that is named, or else on whatever has the focus."""

    key: Needle
    times: Repeats = 1


Width = Annotated[int, Meta(ge=100, le=4000)]


class Viewport(StrictStruct):
    """An app's frame, in CSS pixels. With no height, it is as tall as the app says."""

    width: Width
    height: Annotated[int, Meta(ge=50, le=4000)] | None = None


class Injection(StrictStruct):
    """What a test makes up for a tool's calls. `delay` and `code` are for apps, `probability` for agents."""

    error: Word | None = None
    code: int | None = None  # makes it a JSON-RPC error
    delay: Seconds | None = None
    probability: Share = 1.0
    times: Annotated[int, Meta(ge=1)] | None = None  # at most


class Step(StrictStruct):
    """It does exactly one thing: one of the keys from `call` to `theme`.

    On an open app it may also do none, and have only `viewport`, `inject` or `expect`.
    """

    call: Word | None = None
    read: Word | None = None
    prompt: Word | None = None
    complete: CompletionRequest | None = None
    listing: Literal["tools", "resources", "templates", "prompts"] | None = field(default=None, name="list")
    request: Word | None = None
    exec: CommandLine | None = None
    ask: Word | None = None
    app: Word | None = None
    click: Needle | ElementClick | None = None
    fill: FieldInput | None = None
    select: FieldInput | None = None
    press: Needle | KeyPress | None = None
    hover: Needle | ElementQuery | None = None
    theme: Literal["light", "dark"] | None = None
    viewport: Width | Viewport | None = None
    inject: dict[str, Word | Injection] | None = None
    host: Profile | None = None
    arguments: JsonObject | str | None = field(default=None, name="with")
    unlisted: bool = False
    task: bool | Literal["cancel"] = False
    server: Word | None = None
    timeout: Seconds | None = None
    expect: Expect | UnsetType = UNSET
    save: dict[str, str] | None = None

    @property
    def gesture(self) -> str | None:
        """Which of `GESTURES` it makes."""
        return next((key for key in GESTURES if getattr(self, key) is not None), None)

    @property
    def uses_open_app(self) -> bool:
        if self.is_request or self.exec is not None or self.ask is not None:
            return False
        looks = any(getattr(self.expect or SUCCESS, key) is not UNSET for key in VIEW_KEYS)
        return bool(self.gesture or self.theme or self.viewport or self.inject or looks)

    @property
    def is_request(self) -> bool:
        """Whether it sends one request to one server, which `request_of` gives."""
        return any((self.call, self.read, self.prompt, self.complete, self.listing, self.request, self.app))

    @property
    def uses_server(self) -> bool:
        return self.is_request or self.uses_open_app or self.ask is not None


GESTURES = ("click", "fill", "select", "press", "hover")
ACTIONS = Step.__struct_fields__[: Step.__struct_fields__.index("viewport")]  # the kinds of step
ACTION_KEYS = Step.__struct_encode_fields__[: len(ACTIONS)]
STEP_KEYS = (*ACTION_KEYS, "viewport", "host", "with", "task", "expect", "save")


class WorkbenchStep(Step):
    """A request with MCP Workbench's assertions, which are judged by its own path and equality rules."""

    assertions: list[JsonObject] = []


class Service(StrictStruct):
    """A program that runs beside the tests."""

    command: CommandLine
    ready: Readiness
    env: dict[str, Text | bool] = {}
    cwd: str | None = None
    timeout: Seconds = 30.0


def as_viewport(given: int | Viewport) -> Viewport:
    return Viewport(width=given) if isinstance(given, int) else given


def injections_of(step: Step) -> dict[str, Injection]:
    given = step.inject or {}
    return {tool: Injection(error=each) if isinstance(each, str) else each for tool, each in given.items()}


def words_of(line: CommandLine) -> tuple[str, ...]:
    """A command's words. Nothing in them is expanded."""
    if isinstance(line, list):
        return tuple(map(as_words, line))
    return tuple(split_command(line))


def task_mode_of(step: Step) -> TaskMode:
    return TaskMode.CANCEL if step.task == "cancel" else TaskMode.RUN


def request_of(step: Step) -> tuple[str, JsonObject | None]:
    """The method and the params that a step sends."""
    arguments = as_object(step.arguments)
    if step.call is not None or step.app:
        return "tools/call", {"name": step.call or step.app, "arguments": arguments}
    if step.read is not None:
        return "resources/read", {"uri": as_words(step.read)}
    if step.prompt is not None:
        texts = {name: as_words(value) for name, value in arguments.items()}
        return "prompts/get", {"name": step.prompt, "arguments": texts}
    if completion := step.complete:
        ref = (
            {"type": "ref/prompt", "name": completion.prompt}
            if completion.prompt
            else {"type": "ref/resource", "uri": completion.resource}
        )
        argument = {"name": completion.argument, "value": as_words(completion.value)}
        return "completion/complete", {"ref": ref, "argument": argument}
    if step.listing:
        return ListKind[step.listing.upper()].method, None
    return as_words(step.request), None if step.arguments is None else arguments
