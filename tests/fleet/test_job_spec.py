import pytest

from mcprig.core.errors import UsageError
from mcprig.fleet.artifact_store import ArtifactStore
from mcprig.fleet.job_spec import read_job_spec


def test_a_job_of_another_version_is_refused_by_name(folder):
    store = ArtifactStore(str(folder), "job")
    store.put("order", {"version": "0.1.0", "acceptance": {"strict": True}})

    with pytest.raises(UsageError, match=r"that run is of mcprig 0\.1\.0, and this is"):
        read_job_spec(store)
