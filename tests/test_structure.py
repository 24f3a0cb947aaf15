"""Rules for the source itself."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import grimp

from tests.support import ROOT

SOURCE = ROOT / "src/mcprig"
ACROSS_PACKAGES = {"contract", "parity", "published", "servers", "stress"}


def nodes():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield path.relative_to(SOURCE).as_posix(), node


def callers_of(name):
    return {file for file, node in nodes() if isinstance(node, ast.Call) and ast.unparse(node.func) == name}


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("mcprig", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # a circle raises CycleError


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in nodes() if isinstance(node, ast.ClassDef))

    assert [name for name, count in names.items() if count > 1] == []


def test_only_a_registered_rule_makes_a_finding():
    assert callers_of("Finding") == {"core/registry.py"}


def test_findings_are_redacted_and_accepted_in_one_place():
    assert callers_of("redacted_finding") == {"engine/findings.py"}


def test_each_folder_of_tests_mirrors_a_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/*/**/test_*.py")}

    assert {str(each) for each in folders if not (SOURCE / each).is_dir()} <= ACROSS_PACKAGES


def test_only_one_package_asks_which_system_this_is():
    asking = {
        file
        for file, node in nodes()
        if isinstance(node, ast.Attribute)
        and ast.unparse(node) in ("sys.platform", "os.name", "platform.system")
    }

    # These scripts only state that they are Linux's. They cannot import from that package.
    assert {file for file in asking if not file.startswith("system/")} == {
        "sandbox/network.py",
        "sandbox/supervisor.py",
    }
