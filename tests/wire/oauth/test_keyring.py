"""A login of any size fits into the system's keyring."""

import uuid

import keyring
import pytest

from mcprig.wire import system_keyring
from mcprig.wire.system_keyring import delete_entry, read_entry, write_entry
from tests.systems import windows_only


@pytest.mark.parametrize("length", [3, 4, 8, 9])
def test_an_entry_is_kept_in_parts_and_leaves_none_behind(length, monkeypatch):
    kept = {}
    monkeypatch.setattr(system_keyring, "KEYRING_ENTRY_CHARACTERS", 4)
    monkeypatch.setattr(keyring, "get_password", lambda _, name: kept.get(name))
    monkeypatch.setattr(keyring, "set_password", lambda _, name, text: kept.update({name: text}))
    monkeypatch.setattr(keyring, "delete_password", lambda _, name: kept.pop(name))
    write_entry("a", "an earlier and longer one")

    write_entry("a", text := "123456789"[:length])

    assert read_entry("a") == text == "".join(kept.values())
    assert max(map(len, kept.values())) <= 4
    delete_entry("a")
    assert kept == {}


@windows_only("a credential store with a limit")
def test_a_long_token_fits_into_the_credential_store(monkeypatch):
    monkeypatch.setattr(system_keyring, "_SERVICE", f"mcprig-test-{uuid.uuid4()}")  # nobody's real logins
    text = "".join(map(str, range(2000)))
    try:
        write_entry("a", text)
        assert read_entry("a") == text
    finally:
        delete_entry("a")
    assert read_entry("a") == ""
