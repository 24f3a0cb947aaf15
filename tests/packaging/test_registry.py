"""A server.json, held against the packages that it lists."""

import pytest

from tests.packaging.projects import (
    NAME,
    assert_unmet,
    entry,
    items,
    listing,
    node_server,
    npm_project,
    python_project,
    ready,
    write,
)
from tests.support import quick_if

pytestmark = pytest.mark.usefixtures("index")
NEEDS_KEY = 'if (!process.env.WEATHER_KEY) throw new Error("WEATHER_KEY is required");'
NEEDS_SERVE = 'if (process.argv[2] !== "serve") { console.error("Usage: weather serve"); process.exit(2); }'
KEY = {"name": "WEATHER_KEY", "isRequired": True, "isSecret": True}
SERVE = {"type": "positional", "value": "serve"}


def registry(*packages, words=(), **fields):
    write({"server.json": listing(*packages, **fields)})
    return ready("--for", "registry", *words)


def test_each_package_is_built_here_and_started_as_its_entry_says(index):
    checks = (
        'if (!fs.statSync(process.argv[3]).isDirectory() || process.env.UNITS !== "metric-1") undefined.x;'
    )
    npm_project(node_server(NEEDS_KEY + NEEDS_SERVE + checks), folder="node")
    python_project(folder="servers/python")
    units = {"name": "UNITS", "value": "{kind}-1", "variables": {"kind": {"default": "metric"}}}
    folder = {"type": "positional", "valueHint": "folder", "format": "filepath", "isRequired": True}
    optional = {"type": "named", "name": "--port"}
    over_stdio = entry(environmentVariables=[KEY, units], packageArguments=[SERVE, folder, optional])
    over_http = over_stdio | {
        "transport": {"type": "streamable-http", "url": "http://localhost:{--port}/mcp"}
    }
    finished = registry(over_http, over_stdio, entry("pypi", identifier="Weather"))
    assert_unmet(finished, 0)
    assert {item["status"] for item in items(finished).values()} == {"met", "for_a_person"}
    assert index.requests == []


def test_names_versions_and_markers_that_do_not_agree():
    npm_project(mcpName="io.github.Someone/weather", version="1.1.0")
    python_project(files={"README.md": f"mcp-name: {NAME}-pro"}, script="serve")
    assert_unmet(
        registry(entry(identifier="@someone/weather"), entry("pypi")),
        1,
        registry_identifier="the package here is weather",
        registry_versions_agree="error: it is 1.0.0, and the package is built as 1.1.0",
        registry_ownership=["its mcpName is io.github.Someone/weather", "weather-pro"],
        registry_starts="a host runs `uvx weather`, which fails",
    )


@pytest.mark.slow
def test_what_a_workflow_writes_is_no_error():
    workflow = "- run: jq '.version = $tag' server.json"
    npm_project(files={".github/workflows/release.yml": workflow}, version="1.1.0")
    assert_unmet(registry(entry()), 0, registry_versions_agree="unless release.yml sets it")
    finished = registry(
        entry("mcpb", identifier="https://example.com/a.mcpb", fileSha256="{{SHA}}", version="$TAG")
    )
    assert_unmet(finished, 0, registry_schema="unless release.yml fills it in")
    assert items(finished)["registry-versions-agree"]["reason"] == "release.yml fills them in"


@pytest.mark.parametrize(
    ("start", "fields", "code", "expected"),
    [
        quick_if(
            True, NEEDS_KEY, {}, 1, {"registry_variables_declared": "error: the server needs WEATHER_KEY"}
        ),
        quick_if(
            False,
            NEEDS_KEY,
            {"environmentVariables": [KEY | {"isRequired": False}]},
            3,
            {"registry_variables_declared": "makes optional", "registry_starts": "without WEATHER_KEY"},
        ),
        quick_if(
            False,
            "process.env.WEATHER_REGION",
            {"environmentVariables": [{"name": "WEATHER_REGOIN"}]},
            0,
            {"registry_variables_declared": "Did you mean 'WEATHER_REGION'?"},
        ),
        quick_if(
            True, NEEDS_SERVE, {}, 1, {"registry_starts": "with the file's arguments it shows its usage"}
        ),
        quick_if(
            False,
            'throw new Error("WEATHER_KEY must be a real key")',
            {"environmentVariables": [KEY]},
            3,
            {"registry_starts": "must be a real key"},
        ),
        quick_if(False, 'require("absent")', {}, 1, {"registry_starts": "it imports absent"}),
    ],
)
def test_a_package_that_does_not_start_as_its_entry_says(start, fields, code, expected):
    npm_project(node_server(start))
    assert_unmet(registry(entry(**fields)), code, **expected)


@pytest.mark.slow
def test_a_variable_that_only_the_user_gave_is_pointed_out():
    npm_project(node_server(NEEDS_KEY))
    finished = registry(entry(), words=("--env", "WEATHER_KEY=made-up"))
    assert_unmet(finished, 0, registry_variables_declared="warning: it was started with WEATHER_KEY")


def test_packages_that_cannot_be_built_here_are_not_checked(index):
    finished = registry(entry(identifier="elsewhere"), entry("nuget"))
    assert_unmet(finished, 0)
    reason = items(finished)["registry-ownership"]["reason"]
    assert "elsewhere is not in this project" in reason
    assert "one is nuget" in reason
    assert index.requests == []


@pytest.mark.slow
def test_both_targets_share_one_build_of_the_member_that_the_root_s_file_lists(temp):
    write({"package.json": {"private": True, "workspaces": ["packages/*"]}})
    scripts = {"prepack": f"echo >> {temp}/packed"}
    npm_project(node_server(NEEDS_KEY + NEEDS_SERVE), folder="packages/server", scripts=scripts)
    write({"server.json": listing(entry(environmentVariables=[KEY], packageArguments=[SERVE]))})
    finished = ready()
    assert_unmet(finished, 0)
    assert [each["target"] for each in finished.json["checklists"]] == ["package", "registry"]
    assert (temp / "packed").read_text("utf-8") == "\n"


def test_a_package_that_cannot_be_built_is_still_held_against_its_manifest(temp):
    npm_project(folder="node", version="1.1.0")
    python_project(folder="python", files={"README.md": "# Weather"})
    write({"server.json": listing(entry(), entry("pypi"))})
    assert_unmet(
        ready("--for", "registry", env={"PATH": str(temp)}),
        1,
        registry_versions_agree="error: it is 1.0.0",
        registry_ownership="has no mcp-name line",
        registry_starts="is not on PATH",
    )
