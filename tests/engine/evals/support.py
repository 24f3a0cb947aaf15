"""A shop, a scripted model, and specs that join them."""

import json
from pathlib import Path

from tests.support import command, mcprig

SEARCH = {"call": "search", "with": {"query": "Green Tea"}}
ORDER = {"call": "place_order", "with": {"item": "tea"}}


def part(when, *steps, **conditions):
    return {
        "when": when,
        "steps": [{"say": step} if isinstance(step, str) else step for step in steps],
    } | conditions


def verdict(score, *evidence, name="rubric", **more):
    scored = {"name": name, "score": score, "explanation": "Because.", "evidence": list(evidence)}
    return {"say": {"assessment": "Seen.", "criteria": [scored]} | more}


def judging(*steps, **conditions):
    return part(".", *steps, system="You are the judge") | conditions


def entry(model, /, **more):
    return {"base_url": model.url, "model": "m", "retries": 0} | more


def write(model, tests, *, file="mcprig.yaml", **head):
    """`tests` maps each prompt, which is also the name, to its test's other keys."""
    head = {
        "server": {"command": command("legacy", "shop")},
        "models": {"m": entry(model)},
        "matrix": {"models": ["m"]},
    } | head
    listed = [
        {"name": name} | ({} if keys.keys() & {"steps", "call"} else {"ask": name}) | keys
        for name, keys in tests.items()
    ]
    Path(file).write_text(
        json.dumps({key: value for key, value in head.items() if value} | {"tests": listed}, indent=1)
    )


def expects(**expectation):
    return {"expect": expectation}


def run(*flags, env=None):
    return mcprig("run", "--json", *flags, env=env)


def errors(finished):
    return {(each["rule"], each["blame"]) for each in finished.findings() if each["level"] == "error"}


def trial(name, run="last"):
    return mcprig("show", run, name, "--json").json
