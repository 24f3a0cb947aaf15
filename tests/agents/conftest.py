import pytest


@pytest.fixture(autouse=True)
def real_key(monkeypatch):
    monkeypatch.setenv("REAL_KEY", key := "sk-made-up-real-key")
    return key
