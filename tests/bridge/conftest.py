import os

import pytest

from tests.bridge.package import FOR_OUR_TESTS, OLDER_RUNNERS, Project, installed, with_packages_of
from tests.systems import IS_WINE


@pytest.fixture
def project(request, tmp_path_factory):
    """It has Vitest 4 and Jest 30, or with the parameter "older", Vitest 3 and Jest 29."""
    base, name = tmp_path_factory.getbasetemp(), getattr(request, "param", "latest")
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ and not IS_WINE else base
    home = installed(shared / f"node-{name}", *FOR_OUR_TESTS, *(OLDER_RUNNERS if name == "older" else ()))
    with with_packages_of(home):
        yield Project(home)
