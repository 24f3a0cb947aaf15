"""What users have stored must stay where earlier versions put it."""

import runpy
import sys
from pathlib import Path

import platformdirs
import pytest
from platformdirs import macos, unix, windows

from mcprig.sandbox.folders import cache_folder, data_folder
from mcprig.system import logins
from mcprig.wire.oauth import vault

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the other systems are imitated on POSIX")
SYSTEMS = {"linux": unix.Unix, "darwin": macos.MacOS, "win32": windows.Windows}
XDG = {"XDG_DATA_HOME": "/data", "XDG_CACHE_HOME": "/cache", "XDG_CONFIG_HOME": "/config"}


@pytest.mark.parametrize(
    ("system", "env", "data", "cache", "config"),
    [
        ("linux", {}, "/u/.local/share", "/u/.cache", "/u/.config"),
        ("linux", dict.fromkeys(XDG, ""), "/u/.local/share", "/u/.cache", "/u/.config"),
        ("linux", XDG, "/data", "/cache", "/config"),
        ("darwin", {}, "/u/Library/Application Support", "/u/Library/Caches", "/u/.config"),
        ("darwin", XDG, "/data", "/cache", "/config"),
        ("win32", XDG | {"APPDATA": "/Roaming"}, "/Local", "/Local", "/Roaming"),
    ],
)
def test_each_system_keeps_its_folders(system, env, data, cache, config, monkeypatch):
    for name in (*XDG, "MCPRIG_CACHE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (env | {"HOME": "/u"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(platformdirs, "PlatformDirs", SYSTEMS[system])
    monkeypatch.setattr(windows, "get_win_folder", {"CSIDL_LOCAL_APPDATA": "/Local"}.get)
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", system)
        variable = runpy.run_path(logins.__file__)["CONFIG_VARIABLE"]
    monkeypatch.setattr(vault, "CONFIG_VARIABLE", variable)

    assert data_folder() == Path(data, "mcprig")
    assert cache_folder() == Path(cache, "mcprig")
    assert vault.LoginStore("https://example.com/mcp").path.parent == Path(config, "mcprig", "logins")


def test_a_variable_can_name_the_cache(monkeypatch):
    monkeypatch.setenv("MCPRIG_CACHE", "here")
    assert cache_folder() == Path.cwd() / "here"
