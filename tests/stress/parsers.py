"""Each parser as a function of bytes, which raises only on a fault. The fuzzer and the tests share them."""

import json
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from unittest.mock import patch

from mcprig.core.errors import UsageError
from mcprig.core.evidence import FrameFlaw
from mcprig.specs import files, host_config, host_variables
from mcprig.specs.discover import read_spec
from mcprig.specs.model_script import read_script
from mcprig.specs.yaml_text import load_yaml
from mcprig.wire.codec import EventStream, TooLarge, decode, encode, is_message

SAMPLES = Path(__file__).with_name("samples")
ODD_VALUES = (
    *(
        None,
        True,
        False,
        0,
        -1,
        1.5,
        1e308,
        2**63,
        10**400,
        [],
        {},
        [None],
        [[]],
        [{}],
        {"": None},
        {"a": []},
    ),
    *(
        "",
        " ",
        "\0",
        "\n",
        "'",
        '"',
        "\\",
        "`",
        "(",
        "[",
        "é",
        "\ud83d",
        "²",
        "~\0",
        "9" * 5000,
        " - at `$.x`",
    ),
    *(
        "${",
        "${}",
        "${x}",
        "${env:}",
        "$",
        "$[",
        "$..[?",
        "http://[",
        "a{99999999999}",
        "(" * 600,
        "(?a)(?u)",
    ),
)


def frame(data):
    value, flaw = decode(data, 20)
    assert flaw in (None, FrameFlaw.NOT_UTF8) or value is None
    assert is_message(value, 200) in (True, False)
    assert decode(encode(value), 20)[1] is None  # the proxy and the history write it out again


def events(data):
    def read(pieces):
        stream, found = EventStream(64), []
        try:
            for piece in pieces:
                found.extend(stream.feed(piece))
        except TooLarge:
            return found
        return found, stream.last_id, stream.retry, stream.unfinished

    assert read([data]) == read(data[at : at + 1] for at in range(len(data)))


def _host_config(path):
    # A config can name further files, and a made-up name must not reach a real one.
    with (
        patch.object(host_config, "read_env_file", lambda _: {}),
        patch.object(host_variables, "read_text", lambda _: "text"),
    ):
        return encode([host_config.read_host_config(path, name, {"team": "a"}) for name in ("notes", "far")])


READERS = {
    "native.yaml": read_spec,
    "workbench.yaml": read_spec,
    "moka.json": read_spec,
    "host.json": _host_config,
    "host.toml": _host_config,
    "script.yaml": read_script,
    "variables.env": files.read_env_file,
}


def file(name, data):
    """Writes in the current folder."""
    Path(name).write_bytes(data)
    with suppress(UsageError):
        READERS[name](Path(name))


PARSERS = {"frame": frame, "events": events} | {name: partial(file, name) for name in READERS}


def seed_for(name):
    return {
        "frame": b'{"jsonrpc": "2.0", "id": 1, "result": {"a": [1.5e3, null, "\\ud83d\\ude00"]}}',
        "events": b": hi\r\nid: 7\nretry: 250\nevent: endpoint\rdata: one\ndata: two\n\n",
    }.get(name) or (SAMPLES / name).read_bytes()


def reshaped(data, random):
    """JSON or YAML with one member changed. Changing bytes seldom gets past the syntax."""
    document = load_yaml(data.decode(), Path("sample"))
    holders, members = [document], []
    for holder in holders:
        if isinstance(holder, dict | list):
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            members += [(holder, key) for key in keys]
            holders += [holder[key] for key in keys]
    if members:
        (holder, key), (other, other_key) = random.choice(members), random.choice(members)
        odd, borrowed = random.choice(ODD_VALUES), deepcopy(other[other_key])
        change = random.choice(("odd", "odd", "borrow", "drop", "rename", "add"))
        if change == "drop":
            del holder[key]
        elif change == "rename" and isinstance(holder, dict):
            holder[str(odd)] = holder.pop(key)
        elif change == "add" and isinstance(holder, dict):
            holder[str(other_key)] = borrowed
        else:
            holder[key] = odd if change == "odd" else borrowed
    return json.dumps(document, indent=1).encode()
