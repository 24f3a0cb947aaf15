import pytest

from tests.packaging.index import serving_index
from tests.support import ON_PATH
from tests.systems import FOR_NODE, IS_WINDOWS


@pytest.fixture(autouse=True)
def temp(tmp_path_factory, monkeypatch):
    """Each run has a temp folder of its own, and must leave no install in it."""
    temp = tmp_path_factory.mktemp("temp")
    if not IS_WINDOWS:  # it is behind a link on macOS
        (link := tmp_path_factory.mktemp("link") / "temp").symlink_to(temp)
    monkeypatch.setenv("TMPDIR", str(temp if IS_WINDOWS else link))
    monkeypatch.setenv("PATH", ON_PATH["PATH"])
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("MCPRIG_HOME", str(tmp_path_factory.mktemp("history")))
    for name, value in FOR_NODE.items():
        monkeypatch.setenv(name, value)
    yield temp
    assert not list(temp.glob("mcprig-ready-*"))


@pytest.fixture
def index(tmp_path_factory, monkeypatch):
    with serving_index() as index:
        monkeypatch.delenv("NPM_CONFIG_OFFLINE", raising=False)
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", index.url)
        monkeypatch.setenv("NPM_CONFIG_CACHE", str(tmp_path_factory.mktemp("npm")))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.mktemp("uv")))
        yield index
