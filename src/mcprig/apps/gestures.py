"""What a user does to a view: click, fill and select."""

from playwright.async_api import Error, Frame, Locator

from mcprig.apps.live import RunningApp
from mcprig.core.jsonvalue import as_words
from mcprig.core.steps import ElementQuery, FieldInput, Step
from mcprig.core.text import one_line, quote

# A styled checkbox, switch or radio button hides its input, and a user clicks its label.
_LABELLED_TOGGLE = ", ".join(
    place.format("input:is([type=checkbox], [type=radio])")
    for place in ("label:visible {}", "{}:has(+ label:visible)")
)
_LABEL_IN_ITS_PLACE = """(element) => {
  const label = element.labels?.[0] ?? element.closest("label");
  if (!["checkbox", "radio"].includes(label?.control?.type)) return null;
  element.scrollIntoView({ block: "nearest" });
  const { x, y, width, height } = element.getBoundingClientRect();
  const hit = element.getRootNode().elementFromPoint(x + width / 2, y + height / 2);
  return width > 1 && element.contains(hit) ? null : label;
}"""


class GestureFailed(Exception):
    """The view has no such element, or the element cannot be used in that way."""

    def __init__(self, message: str, is_ambiguous: bool = False) -> None:
        super().__init__(message)
        self.is_ambiguous = is_ambiguous


async def perform(app: RunningApp, step: Step, seconds: float) -> None:
    """Raises `GestureFailed` or `AppGone`."""
    query = step.fill or step.select or step.click
    query = query if isinstance(query, ElementQuery) else ElementQuery(text=as_words(query))
    timeout, loose = seconds * 1000, _locate(app.frame, query, exact=False)
    try:
        await loose.first.wait_for(state="attached", timeout=timeout)
        exact = _locate(app.frame, query, exact=True)
        found = exact if await app.with_timeout(exact.count()) else loose
        if query.nth is None and (count := await app.with_timeout(found.count())) > 1:
            raise GestureFailed(f"{count} things in the app have {_describe(query)}", is_ambiguous=True)
        target = found.nth((query.nth or 1) - 1)
        if not isinstance(query, FieldInput):
            await target.wait_for(state="attached", timeout=timeout)
            label = await app.with_timeout(target.evaluate_handle(_LABEL_IN_ITS_PLACE))
            await (label.as_element() or target).click(timeout=timeout)
        elif step.fill:
            await target.fill(as_words(query.value), timeout=timeout)
            # Filling presses no key, and a search box may listen only for that.
            await app.with_timeout(app.frame.page.keyboard.press("Shift"))
        else:
            await target.select_option(as_words(query.value), timeout=timeout)
    except Error as error:
        shown, *_ = await app.texts()  # which also tells a frozen app apart
        if not await app.with_timeout(loose.count()):
            raise GestureFailed(
                f"nothing in the app has {_describe(query)}. It shows {quote(shown, 400)}"
            ) from None
        raise GestureFailed(f"what has {_describe(query)} cannot be used: {_reason(error.message)}") from None


def _locate(frame: Frame, query: ElementQuery, exact: bool) -> Locator:
    if query.role:
        name = None if query.name is None else as_words(query.name)
        found = frame.get_by_role(query.role, name=name, exact=exact)  # type: ignore[arg-type]
    elif query.label is not None:
        label = as_words(query.label)
        found = frame.get_by_label(label, exact=exact).or_(frame.get_by_placeholder(label, exact=exact))
    else:
        found = frame.get_by_text(as_words(query.text), exact=exact)
    return found.filter(visible=True).or_(found.and_(frame.locator(_LABELLED_TOGGLE)))


def _describe(query: ElementQuery) -> str:
    parts = ((key, getattr(query, key)) for key in ("role", "name", "label", "text"))
    return " and ".join(f"the {key} {quote(value)}" for key, value in parts if value is not None)


def _reason(message: str) -> str:
    """Playwright's log says what it was waiting for."""
    first, *log = (line.strip(" -") for line in message.splitlines())
    reasons = (
        line for line in log if line.startswith(("element is not", "did not find")) or "intercepts" in line
    )
    return one_line(next(reasons, first), 200)
