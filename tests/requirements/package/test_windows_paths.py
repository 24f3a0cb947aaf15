"""A fault of the packaging is named alike from the errors that Node and Python give on Windows."""

import pytest

from mcprig.core.packages import Archive, BuiltPackage, Ecosystem
from mcprig.requirements.package.causes import cause_of
from mcprig.requirements.package.evidence import FailedRequest, PackageEvidence

ROOT = r"C:\Users\Ada L\AppData\Local\Temp\mcprig-ready-x1"
OWN = rf"{ROOT}\installed\node_modules\weather"
CITIES = rf"{OWN}\data\cities.txt"


@pytest.mark.parametrize(
    ("output", "said"),
    [
        (f"ENOENT: no such file or directory, open '{CITIES}'", "data/cities.txt is in the project"),
        (f"[Errno 2] No such file or directory: {CITIES!r}", "data/cities.txt is in the project"),
        (f"[WinError 3] The system cannot find the path specified: {CITIES!r}", "data/cities.txt is in the"),
        (rf"Cannot find module '{OWN}\lib\helper.js' imported from", "lib/helper.js is in the project"),
        (rf"ENOENT: no such file, open '{ROOT}\working\data\cities.txt'", "project's data/cities.txt in its"),
        (rf"ENOENT: no such file, open '{ROOT}\checkout\a\data\cities.txt'", "the machine that built it"),
        (r"ENOENT: no such file, open 'C:\Users\Ada L\settings.json'", None),
    ],
)
def test_a_path_with_a_drive_and_backslashes(output, said):
    package = BuiltPackage(ecosystem=Ecosystem.NPM)
    package.archive = Archive(name="weather", version="1.0.0", files={"cli.js": b""})
    package.source_files, package.install_folder = frozenset({"data/cities.txt", "lib/helper.js"}), OWN

    cause = cause_of(FailedRequest("cities", output, [], False), PackageEvidence(package))

    assert said in cause.message if said else cause is None
