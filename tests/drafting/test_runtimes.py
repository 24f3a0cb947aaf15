import json
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from mcprig.drafting.project import detect_project
from mcprig.drafting.runtimes import node_inputs, python_inputs


@pytest.mark.parametrize(
    "required",
    [
        "",
        ">=3.13",
        ">3.12",
        ">=3.9,<3.12",
        "<=3.12",
        "~=3.11.2",
        "~=3.13",
        "==3.14.*",
        "==3.11.4",
        "!=3.12.*",
    ],
)
def test_pip_would_take_the_workflows_python(required):
    Path("pyproject.toml").write_text(f'[project]\nrequires-python = "{required}"')
    version = python_inputs(Path())["python-version"]
    assert (version if version.count(".") == 2 else f"{version}.50") in SpecifierSet(required)


@pytest.mark.parametrize(
    ("required", "version"), [("", 22), (">=18.2", 22), (">=24", "24"), ("20.x", "20.x")]
)
def test_node_is_one_that_the_package_allows(required, version):
    Path("package.json").write_text(json.dumps({"engines": {"node": required}}))
    assert node_inputs(Path()) == {"node-version": version}


def test_a_version_file_is_named_from_the_root():
    Path(".nvmrc").touch()
    Path(".python-version").touch()
    assert node_inputs(Path("app")) == {"node-version-file": "app/.nvmrc"}
    assert python_inputs(Path("app")) == {"python-version-file": "app/.python-version"}


def test_a_monorepos_package_is_installed_by_the_roots_manager(monkeypatch):
    for name in (".git", "app"):
        Path(name).mkdir()
    Path("pnpm-lock.yaml").touch()
    Path("app/package.json").write_text("{}")
    monkeypatch.chdir("app")
    assert "pnpm install" in detect_project().setup_commands
