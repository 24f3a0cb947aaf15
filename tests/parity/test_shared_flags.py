"""A flag in the shared table reaches every front end."""

import pytest

from mcprig.bridge.options import camel_case
from mcprig.core.flags import SHARED_FLAGS
from mcprig.core.settings import RunSettings
from mcprig.serve.server import TOOLS
from mcprig.testing.targets import ConnectOptions
from tests.contract.surface import every_command, flags_of
from tests.support import ROOT, write_spec
from tests.web.support import Visitor


@pytest.mark.parametrize("name", [flag.name for flag in SHARED_FLAGS])
def test_every_front_end_offers_it(name, ui, pytestconfig):
    write_spec("- {name: counts, call: count}")
    commands, (first, *others) = dict(every_command()), name.split("_")

    assert name in RunSettings.__struct_fields__
    assert name in ConnectOptions.__annotations__
    for command in ("check", "fuzz", "run"):
        assert f"--{name.replace('_', '-')}" in flags_of(commands["mcprig", command])
    for tool in ("check_server", "fuzz_server", "run_spec"):
        assert first + "".join(map(str.title, others)) in TOOLS[tool].definition["inputSchema"]["properties"]
    assert f'name="{name}"' in Visitor(ui()).get("/suite?file=mcprig.yaml")[1]
    assert f"  {camel_case(name)}?: " in (ROOT / "js/src/client/options.ts").read_text()
    assert pytestconfig.getini(f"mcprig_{name}") in (False, [])
