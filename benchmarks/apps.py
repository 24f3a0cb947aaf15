"""What showing an app costs over bare Playwright, which loads the same HTML and takes the same screenshots.

Both keep one browser, and keep apps apart: mcprig by a new origin, and Playwright by a new context.
Arguments are the HTML files of further apps.
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from mcprig.apps.browser import SharedBrowser
from mcprig.apps.host import WIDTH, AppHost
from mcprig.apps.survey import PHONE, survey
from mcprig.core.apps import View
from mcprig.core.secrets import Redactor

ROUNDS = 15
RESULT = {"content": [{"type": "text", "text": "A text"}], "structuredContent": {"tasks": []}}


async def hosted(browser: SharedBrowser, html: str) -> int:
    tool = {"name": "show", "inputSchema": {"type": "object"}}
    host = AppHost(View(uri="ui://app", html=html), tool, {}, "inspector", {})
    host.send_outcome({}, RESULT)
    page = await browser.borrow_page(10)
    app = await page.show("show", host, lambda host, request: asyncio.sleep(0), time.monotonic, Redactor({}))
    assert len([shot async for shot in survey(app)]) == 3
    await app.tear_down()
    await browser.return_page(page)
    return round(host.heights[-1])


async def bare(browser: SharedBrowser, html: str, height: int) -> None:
    context = await (await browser.chromium()).new_context(viewport={"width": WIDTH, "height": height})
    page = await context.new_page()
    await page.set_content(html)
    await page.screenshot()
    await page.emulate_media(color_scheme="dark")
    await page.screenshot()
    await page.emulate_media(color_scheme="light")
    await page.set_viewport_size({"width": PHONE, "height": height})
    await page.screenshot()
    await context.close()


async def main() -> None:
    browser = SharedBrowser()
    for path in (Path(__file__).parents[1] / "examples/tasks.html", *map(Path, sys.argv[1:])):
        html, ours, theirs = path.read_text(encoding="utf-8"), [], []
        for _ in range(ROUNDS):
            began = time.perf_counter()
            height = await hosted(browser, html)
            ours.append((between := time.perf_counter()) - began)
            await bare(browser, html, height)
            theirs.append(time.perf_counter() - between)
        one, other = statistics.median(ours), statistics.median(theirs)
        print(f"{path.name}: {one:.2f} s against {other:.2f} s, {one / other:.2f} times")
    await browser.close()


asyncio.run(main())
