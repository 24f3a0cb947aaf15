import socket

import pytest

from mcprig.core.errors import UsageError
from mcprig.sandbox import ports
from mcprig.sandbox.ports import reserved_port


def test_a_server_can_bind_the_port_and_nobody_is_handed_it_by_chance():
    with reserved_port() as port, socket.socket() as server:
        server.bind(("127.0.0.1", port))  # with no SO_REUSEADDR

    assert port < 32768


def test_a_port_that_is_reserved_or_bound_is_not_given_out(monkeypatch):
    def assert_refused(port):
        monkeypatch.setattr(ports, "_PORTS", [port] * 100)
        with pytest.raises(UsageError, match="no free port"), reserved_port():
            pass

    with reserved_port() as port:
        assert_refused(port)
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert_refused(other.getsockname()[1])
