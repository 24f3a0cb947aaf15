"""What a user does to a view: click, fill and select."""

from playwright.async_api import Error, Frame, Locator

from mcprig.apps.live import RunningApp
from mcprig.core.jsonvalue import as_words
from mcprig.core.steps import ElementQuery, FieldInput, Step
from mcprig.core.text import one_line, quote


class GestureFailed(Exception):
    """The view has no such thing, or it cannot be used so."""

    def __init__(self, message: str, is_ambiguous: bool = False) -> None:
        super().__init__(message)
        self.is_ambiguous = is_ambiguous


async def perform(app: RunningApp, step: Step, patience: float) -> None:
    """Raises `GestureFailed`, and `Gone`."""
    spot = step.fill or step.select or step.click
    spot = spot if isinstance(spot, ElementQuery) else ElementQuery(text=as_words(spot))
    timeout, loose = patience * 1000, _locate(app.frame, spot, exact=False)
    try:
        await loose.first.wait_for(state="attached", timeout=timeout)
        exact = _locate(app.frame, spot, exact=True)
        found = exact if await app.within(exact.count()) else loose
        if spot.nth is None and (number := await app.within(found.count())) > 1:
            raise GestureFailed(f"{number} things in the app have {_told(spot)}", is_ambiguous=True)
        target = found.nth((spot.nth or 1) - 1)
        if not isinstance(spot, FieldInput):
            await target.click(timeout=timeout)
        elif step.fill:
            await target.fill(as_words(spot.value), timeout=timeout)
        else:
            await target.select_option(as_words(spot.value), timeout=timeout)
    except Error as error:
        shown = await app.text()  # which also tells a frozen app apart
        if not await app.within(loose.count()):
            raise GestureFailed(
                f"nothing in the app has {_told(spot)}. It shows {quote(shown, 400)}"
            ) from None
        raise GestureFailed(f"what has {_told(spot)} cannot be used: {_reason(error.message)}") from None


def _locate(frame: Frame, spot: ElementQuery, exact: bool) -> Locator:
    if spot.role:
        name = None if spot.name is None else as_words(spot.name)
        found = frame.get_by_role(spot.role, name=name, exact=exact)  # type: ignore[arg-type]
    elif spot.label is not None:
        label = as_words(spot.label)
        found = frame.get_by_label(label, exact=exact).or_(frame.get_by_placeholder(label, exact=exact))
    else:
        found = frame.get_by_text(as_words(spot.text), exact=exact)
    return found.filter(visible=True)


def _told(spot: ElementQuery) -> str:
    parts = ((key, getattr(spot, key)) for key in ("role", "name", "label", "text"))
    return " and ".join(f"the {key} {quote(value)}" for key, value in parts if value is not None)


def _reason(message: str) -> str:
    """Playwright's log says what it was waiting for."""
    first, *log = (line.strip(" -") for line in message.splitlines())
    said = (
        line for line in log if line.startswith(("element is not", "did not find")) or "intercepts" in line
    )
    return one_line(next(said, first), 200)
