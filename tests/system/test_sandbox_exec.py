"""What macOS's sandbox is told. Whether it obeys shows only there, in the tests of workspaces."""

import re
from pathlib import Path

from mcprig.system.sandbox_exec import prefix
from tests.systems import posix_only

pytestmark = posix_only("sandbox-exec")


def rules_of(**paths):
    _, _, profile, *parameters = prefix(**paths)
    values = dict(each.removeprefix("-D").split("=", 1) for each in parameters)
    assert profile.count("(") == profile.count(")")
    found = re.findall(r'\(([\w *-]+) \(subpath \(param "(\w+)"\)\)\)', profile)
    return [(rule, Path(values[name])) for rule, name in found]


def test_paths_are_real_and_whole_and_what_is_allowed_comes_last(folder):
    (real := folder / 'private "var") \\ é').mkdir()
    (link := folder / "var").symlink_to(real)

    assert rules_of(hidden=[link], readable=[link / "ours"], writable=[link / "ours/tmp"]) == [
        ("deny file-read-data", real),
        ("allow file-read-data", real / "ours"),
        ("allow file-write*", real / "ours/tmp"),
        ("allow file-write*", Path("/dev/null")),
    ]


def test_nothing_shows_all_of_a_hidden_folder(folder):
    rules = rules_of(hidden=[folder / "home"], readable=[folder, folder / "home"], writable=[])

    assert "allow file-read-data" not in dict(rules)
