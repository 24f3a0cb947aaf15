"""A server and a model repeat their secrets, and no command shows, stores or passes on any of them."""

import json
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import pytest

import mcprig as library
from mcprig.advice.review import SET_ASPECTS, TOOL_ASPECTS
from tests.engine.evals.support import entry, expects, judging, part, verdict, write
from tests.servers.over_http import serving
from tests.servers.variants import build
from tests.stress import blabbing
from tests.support import MCPRIG, mcprig

# Each secret begins with this, which no escaping but base64 changes.
MARK = "Zq71xK9w"
VARIABLE, HEADER, IN_URL, KEY = (f"{MARK}{rest}" for rest in ('/v+"é', "/h+=", "/u+&", "/k+="))
TRACES = [MARK.encode(), *(b64encode(MARK[skip : skip + 6].encode()) for skip in range(3))]
FILES = ("--junit", "out.xml", "--markdown", "out.md", "--html", "out.html")
TELL = {"call": "tell", "with": {"word": "a"}}
STEPS = {
    "wrong": TELL | expects(text="other"),
    "snapshot": TELL | expects(snapshot=True),
    "fails": {"call": "fail", "with": {"word": "a"}},
    "misspelt": {"call": "named"},
    "saved": {"steps": [TELL | {"save": {"said": "$.said"}}, {"read": "note://${said}"}]},
}


class Bench:
    """Runs commands, and searches after each, since the next may write over what it left."""

    def __init__(self, words, in_spec, secrets):
        self.words, self.in_spec, self.secrets = words, in_spec, secrets
        self.env = {"API_TOKEN": VARIABLE, "CI": "", "GITHUB_STEP_SUMMARY": "summary.md"}
        self.env |= {"TEAM_KEY": HEADER, "ADDRESS": words[0], "MINE": KEY}
        self.leaks = {}

    def __call__(self, *words, server=False):
        finished = mcprig(*words, *(self.words if server else ()), env=self.env)
        assert finished.code != 2, finished.out + finished.err
        self.search(" ".join(map(str, words)), (finished.out + finished.err).encode())
        self.search_files()
        return finished

    def both_ways(self, *words, server=False):
        self(*words, server=server)
        return self(*words, "--json", server=server)

    def search(self, place, content):
        for trace in TRACES:
            if (at := content.find(trace)) >= 0:
                self.leaks.setdefault(place, content[max(0, at - 120) : at + 40])

    def search_files(self):
        for path in Path().rglob("*"):
            self.search(f"the name {path}", bytes(path).replace(MARK.lower().encode(), MARK.encode()))
            if path.is_file():
                self.search(str(path), path.read_bytes())


@pytest.fixture(params=["stdio", pytest.param("http", marks=pytest.mark.slow)])
def bench(request):
    if request.param == "stdio":
        command = [sys.executable, "-S", blabbing.__file__]
        in_spec = {"command": command, "env": {"API_TOKEN": "${env:API_TOKEN}"}}
        yield Bench(["--env", "API_TOKEN", "--", *command], in_spec, [VARIABLE])
        return
    blabbing.blab(server := build(), HEADER, IN_URL)
    with serving(server) as url:
        words = [f"{url}?token={quote(IN_URL, safe='')}", "--header", f"X-Api-Key: {HEADER}"]
        in_spec = {"url": "${env:ADDRESS}", "headers": {"X-Api-Key": "${env:TEAM_KEY}"}}
        yield Bench(words, in_spec, [HEADER, IN_URL])


def test_looking_and_calling(bench):
    bench("inspect", server=True)
    Path("catalog.json").write_text(bench("inspect", "--json", server=True).out.replace("Does", "Did"))
    assert "[redacted]" in bench("call", "tell", "--args", '{"word": "a"}', "--trace", server=True).out
    bench("call", "fail", "--json", "--trace", server=True)
    bench("read", "note://1", server=True)
    bench("prompt", "hello", server=True)
    bench("diff", "catalog.json", server=True)
    assert bench.leaks == {}


def test_checking_and_fuzzing(bench):
    assert "[redacted]" in bench("check", "-v", *FILES, server=True).out
    bench("explain")
    bench("fuzz", "--json", "--examples", 5, "--seed", 1, "--save", "found.rig.yaml", *FILES, server=True)
    bench("show", "-v")
    bench("runs", "--json")
    assert bench.leaks == {}


def test_writing_specs(bench):
    bench("generate", "--depth", "deep", server=True)
    recorder = [*MCPRIG, "record", "-o", "seen.rig.yaml", *bench.words]
    with library.connect(recorder, env=bench.env, ignore=["secrets-kept"]) as host:
        assert bench.secrets[0] in host.call("tell", word=bench.secrets[0]).text  # a host gets the real thing
        host.read("note://1")
    bench.search_files()
    assert "tell" in Path("seen.rig.yaml").read_text()
    assert bench.leaks == {}


@pytest.fixture
def model(bench, scripted):
    said = blabbing.spelt_out(KEY)  # it can learn the others only from a request, and those are searched

    def rated(aspects):
        ratings = {name: {"score": 2, "reason": said} for name in aspects}
        return {"say": {"ratings": ratings, "description": said, "parameters": []}}

    idea = {"name": said, "prompt": said, "must_call": "tell", "arguments": json.dumps({"word": said})}
    rewrite = {"tool": "tell", "description": f"Anew {said}", "parameters": []}
    problem = {"tool": "tell", "problem": said, "fix": said}
    model = scripted(
        judging(verdict(0.1, "Heard", assessment=said, server_problems=[problem])),
        part(".", {"say": {"tests": [idea]}}, system="You write tests"),
        part(".", {"say": {"rewrites": [rewrite]}}, system="Rewrite the descriptions"),
        part("^Refuse", {"status": 400, "say": said}),
        part("^Tell", {"call": "tell", "with": {"word": said}}, {"call": KEY}, f"Heard {said}"),
        part("^Tune", TELL, offered="Anew"),
        part("^Tune", said),
        part("<siblings>", rated(TOOL_ASPECTS)),
        part(".", rated(SET_ASPECTS)),
    )
    bench.env |= {"MCPRIG_MODEL": "openai:m", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
    return model


def write_evals(bench, model, tests):
    write(model, tests, server=bench.in_spec, models={"m": entry(model, api_key="${env:MINE}")})


def search_requests(bench, model):
    assert model.requests
    for request in model.requests:  # its own words go back to it as they came
        ours = [each for each in request.get("messages", ()) if each["role"] != "assistant"]
        bench.search("what the model was sent", json.dumps(request | {"messages": ours}).encode())


ASKS = {"Tell": expects(rubric="Is kind.", mentions=["other"]), "Refuse": expects(calls=["tell"])}


def test_a_run_and_its_history(bench, model):
    write_evals(bench, model, STEPS | ASKS)
    assert "[redacted]" in bench("run", "-v", "--record", *FILES).out
    bench("show", "last", "Tell", "--export", "trial.json")
    bench("show", "last", "saved", "--json")
    bench("explain", "--json")
    bench("regrade", "--json", "--judge", "openai:m")
    bench("diff", "previous", "last")
    bench("compare", "previous", "last", "--json")
    search_requests(bench, model)
    assert bench.leaks == {}


@pytest.mark.slow
def test_advice(bench, model):
    bench("suggest", "-o", "ideas.rig.yaml", server=True)
    bench("suggest", "--json", "-o", "-", server=True)
    assert bench.both_ways("review", server=True).json["score"] == 2
    write_evals(bench, model, {f"Tune {number}": expects(calls=["tell"]) for number in range(10)})
    tuned = bench.both_ways("tune", "mcprig.yaml", "--candidates", 1, "--ignore", "secrets-kept")
    assert tuned.json["candidates"], tuned.json["reason"]
    search_requests(bench, model)
    assert bench.leaks == {}


@pytest.mark.slow
def test_shards_and_the_other_forms_of_output(bench, model):
    write_evals(bench, model, STEPS | ASKS)
    for index in (1, 2):
        Path(f"{index}.json").write_text(bench("run", "--json", "--shard", f"{index}/2").out)
    assert bench.both_ways("merge", "1.json", "2.json", *FILES).json["summary"]["total"] == len(STEPS | ASKS)
    bench.env["GITHUB_ACTIONS"] = "true"
    bench("run")
    for words in (
        ("explain",),
        ("runs",),
        ("show", *FILES),
        ("show", "last", "Tell"),
        ("show", "last", "wrong"),
    ):
        bench.both_ways(*words)
    for words in (("check",), ("read", "note://1"), ("prompt", "hello"), ("call", "named")):
        bench.both_ways(*words, server=True)
    bench("generate", "--depth", "deep", "--format", "workbench", "-o", "theirs.yaml", server=True)
    bench.both_ways("convert", "theirs.yaml")
    assert bench.leaks == {}
