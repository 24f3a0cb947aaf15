"""How long each page of `mcprig ui` takes with 10,000 stored trials, and with 100,000."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from measure import MCPRIG, TRIVIAL
from msgspec import structs

from mcprig.actions.history import load_run
from mcprig.core.outline import RunOutline
from mcprig.store.history import History

ROUNDS = 15
SCRIPT = "replies: [{when: '7$', steps: [{say: No.}]}, {steps: [{call: add, with: {a: 1, b: 2}}]}]"


def fill(trials: int, a_run: int) -> None:
    """Copies of one real run of 100 trials."""
    tests = "".join(f"- {{name: t{n}, ask: Add {n}, expect: {{calls: [add]}}}}\n" for n in range(20))
    Path("mcprig.yaml").write_text(f"server: {{command: {TRIVIAL}}}\ntests:\n{tests}")
    Path("model.yaml").write_text(SCRIPT)
    subprocess.run(
        [*MCPRIG, "run", "--models", "scripted:model.yaml", "--runs", "5"], stdout=subprocess.DEVNULL
    )
    real, history = load_run(None), History()
    for number in range(trials // a_run):
        history.begin(header := structs.replace(real.header, id=f"run-{number}"), RunOutline([]))
        for part in range(a_run // 100):
            results = [each.result for each in real.trials]
            renamed = (
                structs.replace(each, id=f"{part}{each.id}", case=f"{part or ''}{each.case}")
                for each in results
            )
            copies = [
                structs.replace(each, result=result)
                for each, result in zip(real.trials, renamed, strict=True)
            ]
            history.append(header, copies, (), ())
    history.close()


def timed(a_run: int | None) -> None:
    """With no size of a run, all the trials are in two."""
    opener, urls = build_opener(ProxyHandler({})), []
    with ExitStack() as stack:
        for trials in (10_000, 100_000):
            with chdir(stack.enter_context(tempfile.TemporaryDirectory())):
                fill(trials, a_run or trials // 2)
                ui = stack.enter_context(
                    subprocess.Popen([*MCPRIG, "ui", "--no-open"], stdout=subprocess.PIPE, text=True)
                )
            stack.callback(ui.terminate)
            url, began = ui.stdout.readline().strip(), time.perf_counter()
            opener.open(url).close()
            urls.append(url.split("/?token="))
            print(f"  the first page, which indexes {trials:,} trials: {time.perf_counter() - began:.1f} s")
        run = "/runs/run-1"
        pages = [
            "/suites",
            "/suite?file=mcprig.yaml",
            "/suite/file?file=mcprig.yaml",
            "/server",
            "/setup",
            "/load?file=mcprig.yaml",
            "/history",
            "/history?suite=mcprig.yaml",
            run,
            f"{run}?show=problems",
            f"{run}?find=nothing",
        ]
        trial = "id=0mcprig.yaml::t7+[scripted:model.yaml+%231]"
        pages += [
            f"{run}/trial/{tab}?{trial}" for tab in ("report", "calls", "cost", "conversation", "frames")
        ]
        for page in (*pages, "/compare?run=run-0&run=run-1"):
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for (origin, token), taken in zip(urls, times, strict=True):
                    began = time.perf_counter()
                    opener.open(Request(origin + page, headers={"Authorization": f"Bearer {token}"})).read()
                    taken.append(time.perf_counter() - began)
            few, many = (statistics.median(each) * 1000 for each in times)
            print(f"  {re.sub('.id=.*', '', page):34} {few:5.0f} ms {many:5.0f} ms  {many / few:.2f} times")
            sys.stdout.flush()


print("In runs of 100 trials")
timed(100)
print("In two runs")
timed(None)
