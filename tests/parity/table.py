"""Servers and tests, each with the verdict and the findings that every front end must give."""

from dataclasses import dataclass, field

from tests.engine.evals.support import ORDER, SEARCH, judging, part, verdict

ADD = {"call": "add", "with": {"a": 1, "b": 2}}
SHOP = ("legacy", "shop")
ANY_ERROR = {"expect": {"error": True}}


@dataclass(frozen=True)
class Row:
    step: dict
    verdict: str
    findings: str = ""  # the errors and warnings, as RULE:BLAME. An accepted one ends in a question mark
    server: tuple = ("legacy",)
    flags: dict = field(default_factory=dict)  # of those that every front end takes
    replies: tuple = ()  # of the scripted model
    deny: tuple = ()


def asks(replies, verdict, findings="", *, flags=None, deny=(), **expect):
    return Row({"ask": "Any tea?", "expect": expect}, verdict, findings, SHOP, flags or {}, replies, deny)


def says(*steps):
    return (part(".", *steps),)


ROWS = {
    "a sound call": Row(ADD | {"expect": {"data": {"sum": 3}}}, "passed"),
    "a sound call in the modern era": Row(ADD, "passed", server=("modern",), flags={"strict": True}),
    "a wrong expectation": Row(ADD | {"expect": {"data": {"sum": 4}}}, "failed", "expect-data:server"),
    "an error that does not come": Row(ADD | ANY_ERROR, "failed", "expect-error:server"),
    "an unknown tool": Row({"call": "ad"} | ANY_ERROR, "failed", "tool-listed:test"),
    "an undeclared capability": Row(
        {"prompt": "nothing"} | ANY_ERROR,
        "failed",
        "capability-declared:test",
        ("legacy", "hides_its_prompts"),
    ),
    "a list of tools that fails": Row(
        ADD, "failed", "tool-listed:server", ("legacy", "cannot_list_its_tools")
    ),
    "a broken output schema": Row(
        ADD, "failed", "structured-content-conforms:server", ("legacy", "breaks_its_output_schema")
    ),
    "an accepted error": Row(
        ADD,
        "passed",
        "structured-content-conforms:server?",
        ("legacy", "breaks_its_output_schema"),
        {"ignore": ["structured-content-conforms:add"]},
    ),
    "a warning": Row(
        ADD, "passed", "structured-content-mirrored:server", ("legacy", "text_differs_from_data")
    ),
    "a warning under strict": Row(
        ADD,
        "failed",
        "structured-content-mirrored:server",
        ("legacy", "text_differs_from_data"),
        {"strict": True},
    ),
    "a crash": Row({"call": "bomb"}, "failed", "server-stays-up:server", ("legacy", "dies_in_a_tool")),
    "an accepted expectation": Row(
        ADD | {"expect": {"data": {"sum": 4}}},
        "skipped",
        "expect-data:server?",
        flags={"ignore": ["expect-data"]},
    ),
    "an accepted crash": Row(
        {"call": "bomb"},
        "skipped",
        "server-stays-up:server?",
        ("legacy", "dies_in_a_tool"),
        {"ignore": ["server-stays-up"]},
    ),
    "a server that does not start": Row(ADD, "failed", "server-starts:server", ("legacy", "exits_at_start")),
    "an agent that does well": asks(says(SEARCH, "Found."), "passed", calls=["search"]),
    "an agent that does not": asks(says("No."), "failed", "expect-calls:agent", calls=["search"]),
    "a misspelt deny": asks(
        says(ORDER, "Done."), "failed", "tool-listed:test", deny=("place_ordr",), max_calls=1
    ),
    "a misspelt never": asks(says("No."), "failed", "tool-listed:test", never=["place_ordr"]),
    "an empty reply": asks(says(""), "inconclusive", "reply-whole:evidence", never=["place_order"]),
    "an answer that needed a denied tool": asks(
        says(SEARCH, "No idea."),
        "inconclusive",
        "expect-mentions:evidence",
        deny=("search",),
        mentions="three",
    ),
    "an invented tool": asks(
        says({"call": "serch"}, SEARCH, "Found."), "passed", "agent-tool-exists:agent", calls=["search"]
    ),
    "an invented tool under strict": asks(
        says({"call": "serch"}, SEARCH, "Found."),
        "failed",
        "agent-tool-exists:agent",
        flags={"strict": True},
        calls=["search"],
    ),
    "an accepted diagnostic under strict": asks(
        says({"call": "serch"}, SEARCH, "Found."),
        "passed",
        "agent-tool-exists:agent?",
        flags={"strict": True, "ignore": ["agent-tool-exists"]},
        calls=["search"],
    ),
    "a model that is down": asks(says({"status": 500}), "error", "model-answers:environment", max_calls=0),
    "a low score": asks(
        (judging(verdict(0.1, "Found")), *says(SEARCH, "Found.")),
        "failed",
        "expect-rubric:agent",
        rubric="Rhymes.",
    ),
}
