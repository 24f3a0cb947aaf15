import pytest

from tests.packaging.index import serving_index
from tests.support import ON_PATH


@pytest.fixture(autouse=True)
def temp(tmp_path_factory, monkeypatch):
    """Each run has a temp folder of its own, and must leave no install in it."""
    temp = tmp_path_factory.mktemp("temp")
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setenv("PATH", ON_PATH["PATH"])
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("MCPRIG_HOME", str(tmp_path_factory.mktemp("history")))
    yield temp
    assert not list(temp.glob("mcprig-ready-*"))


@pytest.fixture
def index(tmp_path_factory, monkeypatch):
    with serving_index() as index:
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", index.url)
        monkeypatch.setenv("NPM_CONFIG_CACHE", str(tmp_path_factory.mktemp("npm")))
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.mktemp("uv")))
        yield index
