"""Each function runs one row through a front end, and gives its verdict and its findings."""

import json
import shlex
from pathlib import Path

import msgspec

import mcprig as library
from tests.bridge.package import WITH_THIS_ENGINE, packed
from tests.engine.evals.support import entry
from tests.support import MCPRIG, ROOT, command, mcprig, wait_until
from tests.testing.test_plugin import run_pytest
from tests.web.support import Visitor

SPEC = "mcprig.yaml"


def summary(findings):
    """In the notation of the table."""
    shown = (each for each in findings if each["level"] != "info")
    return " ".join(sorted({f"{each['rule']}:{each['blame']}{'?' * each['suppressed']}" for each in shown}))


def last_run():
    report = mcprig("show", "--json").json
    (result,) = report["results"]
    return result["verdict"], summary(report["findings"])


def write_spec(row, model):
    spec = {"server": {"command": command(*row.server)}, "tests": [{"name": "it"} | row.step]}
    if model:
        spec |= {"models": {"m": entry(model)}, "matrix": {"models": ["m"]}}
        spec |= {"tools": {"mode": "run", "deny": row.deny}}
    Path(SPEC).write_text(json.dumps(spec))


def ini(row):
    lines = {name: " ".join(value) if isinstance(value, list) else value for name, value in row.flags.items()}
    return "\n".join(f"mcprig_{name} = {value}" for name, value in lines.items())


def perform(row, server, model):
    """The row's step, as a Python test would write it."""
    step, expected = row.step, row.step.get("expect", {})
    if "ask" not in step:
        result = (
            server.call(step["call"], step.get("with")) if "call" in step else server.prompt(step["prompt"])
        )
        library.expect(result).to_meet(**expected)
        return
    evaluator = library.Evaluator(server, model, tools="run", deny=row.deny)
    if "rubric" in expected:  # which `to_meet` does not take
        (case,) = evaluator.run_batch([library.EvalCase("it", step["ask"], expected)]).cases
        assert case.verdict == "passed", case.reason
        return
    result = evaluator.run(step["ask"])
    library.expect(result).to_meet(**expected)


def command_line(row, model, ui):
    write_spec(row, model)
    flags = ["--strict"] * row.flags.get("strict", False)
    report = mcprig(
        "run", "--json", *flags, *(f"--ignore={each}" for each in row.flags.get("ignore", ()))
    ).json
    return report["results"][0]["verdict"], summary(report["findings"])


def python(row, model, ui):
    verdict, findings, server = "passed", [], None
    try:
        with library.connect(command(*row.server), **row.flags) as server:
            perform(row, server, model and entry(model))
    except (AssertionError, library.UsageError, library.NoVerdict) as error:
        verdict, findings = getattr(error, "verdict", "failed"), getattr(error, "findings", [])
    return verdict, summary(msgspec.to_builtins([*findings, *(server.findings if server else ())]))


def pytest_fixture(row, model, ui):
    source = f"""
        from tests.parity.front_ends import perform
        from tests.parity.table import Row

        def test_it(mcp_server):
            perform({row!r}, mcp_server, {model and entry(model)!r})
    """
    server = shlex.join(command(*row.server))
    run_pytest(source, "--mcprig-server", server, ini=ini(row), env={"PYTHONPATH": str(ROOT)})
    verdict, findings = last_run()
    if "rubric" in row.step.get("expect", ()):  # a score is a value, so it takes a plain assert to fail on it
        findings = findings.replace("expect-assert:server ", "")
    return verdict, findings


def pytest_spec_file(row, model, ui):
    write_spec(row, model)
    assert (run_pytest(None, ini=ini(row)).code == 0) == (row.verdict in ("passed", "skipped"))
    return last_run()


def serve(row, model, ui):
    write_spec(row, model)
    with library.connect([*MCPRIG, "serve", "--toolset", "bench"], inherit_env=True) as server:
        reported = server.call("run_spec", specPath=SPEC, **row.flags).data["verdict"]
    assert reported == mcprig("show", "--json").json["verdict"]
    return last_run()


def pages(row, model, ui):
    write_spec(row, model)
    Visitor(ui()).post("/runs", file=SPEC, **row.flags)
    wait_until(lambda: any(run["verdict"] for run in mcprig("runs", "--json").json.get("runs", ())), 10)
    return last_run()


def in_node(script, **given):
    path = Path(__file__).with_name(script)
    ran = mcprig(path, packed().folder, json.dumps(given), program=["node"], env=WITH_THIS_ENGINE)
    assert ran.code == 0, ran.err
    return ran.json


def javascript(row, model, ui):
    options = {"model": model and entry(model), "tools": "run", "deny": row.deny}
    outcome = in_node(
        "perform.cjs", server=command(*row.server), flags=row.flags, step=row.step, agent=options
    )
    return outcome["verdict"], summary(outcome["findings"])


def javascript_spec_file(row, model, ui):
    write_spec(row, model)
    trial, whole = in_node("describe_specs.cjs", flags=row.flags)
    assert trial == (row.verdict if row.verdict in ("passed", "skipped") else "failed")
    assert (whole == "passed") == (mcprig("show", "--json").json["verdict"] == "passed")
    return last_run()


FRONT_ENDS = (
    *(command_line, python, pytest_fixture, pytest_spec_file, serve, pages),
    *(javascript, javascript_spec_file),
)
