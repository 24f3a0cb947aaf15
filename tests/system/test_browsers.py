import sys
from functools import partial

import pytest

from mcprig.sandbox import browser
from mcprig.system.browsers import usual_browsers


@pytest.mark.parametrize(
    ("system", "place"),
    [
        ("win32", "Local/Google/Chrome/Application/chrome.exe"),
        ("win32", "x86/Microsoft/Edge/Application/msedge.exe"),
        pytest.param(
            "darwin",
            "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="there a program's name has an ending"),
        ),
    ],
)
def test_a_browser_that_is_not_on_path_is_found(system, place, folder, monkeypatch):
    places = {"LOCALAPPDATA": "Local", "PROGRAMFILES": "x64", "PROGRAMFILES(X86)": "x86", "PATH": "bin"}
    for name, value in (places | {"HOME": ""}).items():
        monkeypatch.setenv(name, str(folder / value))
    monkeypatch.delenv("MCPRIG_BROWSER", raising=False)
    monkeypatch.setattr(browser, "usual_browsers", partial(usual_browsers, system))
    (program := folder / place).parent.mkdir(parents=True)
    program.touch(0o755)

    assert browser.find_browser() == str(program)
