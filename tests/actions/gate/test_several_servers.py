"""One run, and one report, for a repository's servers."""

import json
import sys
from pathlib import Path
from xml.etree.ElementTree import parse

import pytest

from tests.actions.gate.support import errors, gate, write_gate, write_server
from tests.support import command, mcprig, write_spec

QUICK = "check: {probe: unknown-method}\ncatalog: catalog.json\n"
LISTS = "- {name: lists, list: tools}"


def verdicts(run):
    return {each["server"].partition("/")[0]: each["verdict"] for each in run.json["by_server"]}


def test_each_report_is_grouped_by_server_and_shards_give_the_same():
    for name in ("docs", "mail", "shop"):
        write_gate(name, QUICK)
    gate("--update-snapshots", "-k", "catalog")
    write_server("docs", change="del server.tools[1]")
    write_server("shop", "serves_any_method")
    whole = gate("--markdown", "r.md", "--html", "r.html", "--junit", "r.xml")

    assert verdicts(whole) == {"docs": "failed", "mail": "passed", "shop": "failed"}
    for text in (mcprig("show").out, Path("r.md").read_text(), Path("r.html").read_text()):
        in_order = ("docs 1.0 (docs/", "breaking-change", "shop 1.0 (shop/", "unknown-method")
        assert sorted(in_order, key=text.index) == list(in_order)
        assert "1 breaking change, 0 safe" in text
    suites = {each.get("name"): each.get("failures") for each in parse("r.xml").iter("testsuite")}
    assert suites == {"docs/mcprig.yaml": "1", "mail/mcprig.yaml": "0", "shop/mcprig.yaml": "1"}

    for index in (1, 2, 3, 4):
        Path(f"{index}.json").write_text(gate("--shard", f"{index}/4").out)
    merged = mcprig("merge", *Path().glob("?.json"), "--json")
    assert list(merged.verdicts().items()) == list(whole.verdicts().items())
    for key in ("by_server", "coverage"):
        assert merged.json[key] == whole.json[key]
    assert sorted(errors(merged)) == sorted(errors(whole))


@pytest.mark.parametrize(
    ("server", "rule", "code"),
    [
        ("no-such-program", "server-usable", 3),
        ('{command: python, env: {KEY: "${env:NOT_SET}"}}', "server-usable", 3),
        ("{command: python, env_file: .env}", "server-usable", 3),
        (f"{{command: [{sys.executable}, not_built.py]}}", "server-starts", None),
    ],
)
def test_a_server_that_does_not_start_costs_only_its_own_part(server, rule, code):
    write_gate("shop", "check: {probe: ping}\n")
    write_spec(LISTS, None, "bad/mcprig.yaml", f"server: {server}\n{QUICK}")
    run = gate("--update-snapshots")

    assert run.code in (code or 1, code or 3)
    assert verdicts(run)["shop"] == "passed"
    assert errors(run) == [(rule, "bad/mcprig.yaml")]
    assert "passed" not in [verdict for id, verdict in run.verdicts().items() if id.startswith("bad/")]
    assert not Path("bad/catalog.json").exists()
    assert code is None or mcprig("run", "bad").code == 2


def test_shards_merge_though_only_one_machine_has_a_servers_key():
    write_gate("shop", "check: {probe: ping}\n", None)
    write_gate("mail", "")
    spec = Path("shop/mcprig.yaml")
    spec.write_text(spec.read_text().replace("]}", '], env: {KEY: "${env:SHOP_KEY}"}}'))
    Path("1.json").write_text(gate("--shard", "1/2").out)
    Path("2.json").write_text(gate("--shard", "2/2", env={"SHOP_KEY": "a-made-up-key"}).out)
    assert verdicts(mcprig("merge", "1.json", "2.json", "--json")) == {"mail": "passed", "shop": "passed"}


def test_tools_of_one_name_in_two_servers_get_a_warning():
    write_server("mail", change="server.tools[1]['name'] = 'shop_wipe'")
    for name in ("mail", "shop"):
        write_gate(name, "")
    run = gate()
    (finding,) = run.findings("tool-names-distinct")

    assert (run.code, finding["level"], finding["subject"]) == (0, "warning", "shop_wipe")
    assert "mail/mcprig.yaml, shop/mcprig.yaml" in finding["message"]
    assert mcprig("explain", "--json").json["causes"] == []
    Path("baseline.json").write_text(run.out)
    for accepting, code in (
        ((), 1),
        (("--baseline", "baseline.json"), 0),
        (("--ignore", "tool-names-distinct:shop_*"), 0),
    ):
        for index in (1, 2):
            Path(f"{index}.json").write_text(gate("--strict", "--shard", f"{index}/2", *accepting).out)
        assert gate("--strict", *accepting).code == mcprig("merge", "1.json", "2.json").code == code
    assert "1 error beside the tests" in mcprig("run", "--strict").out
    for name in ("mail", "shop"):
        Path(f"{name}.json").write_text(gate(name).out)
    assert mcprig("merge", "mail.json", "shop.json", "--json").findings("tool-names-distinct")
    write_gate("mail", "check: {probe: ping, ignore: tool-names-distinct}\n")
    assert gate("--strict").code == 0


def test_one_server_that_is_tested_in_two_ways_does_not_collide_with_itself():
    write_spec(LISTS, ("legacy",), "old.rig.yaml")
    write_spec(LISTS, ("modern", "interactive"), "new.rig.yaml")
    assert gate().findings("tool-names-distinct") == []


def test_a_missing_program_costs_only_one_of_a_files_servers():
    servers = {"good": {"command": command()}, "gone": "no-such-program"}
    head = f"servers: {json.dumps(servers)}\ncheck: {{probe: ping}}\n"
    tests = (f"- {{name: {name}, server: {name}, list: tools}}" for name in ("gone", "good"))
    write_spec("\n".join(tests), None, head=head)
    run = gate()

    assert run.by_name() == {"gone": "error", "good": "passed", "check good": "passed", "check gone": "error"}
    assert errors(run) == [("server-usable", "mcprig.yaml#gone")]
