import dataclasses
import threading
from unittest.mock import Mock

import fsspec
import pytest
from temporalio.testing import ActivityEnvironment

from mcprig.actions.run import PreparedRun
from mcprig.core.errors import Unavailable, UsageError
from mcprig.fleet.activities import Activities
from mcprig.fleet.artifact_store import ArtifactStore
from mcprig.fleet.job_spec import job_spec_for, read_job_spec
from mcprig.fleet.workflows import JobSessionRef, SessionStatus
from mcprig.planning.run_options import RunOptions
from tests.support import write_spec


def test_a_job_of_another_version_is_refused_by_name(folder):
    store = ArtifactStore(str(folder), "job")
    store.put("order", {"version": "0.1.0", "acceptance": {"strict": True}})

    with pytest.raises(UsageError, match=r"that run is of mcprig 0\.1\.0, and this is"):
        read_job_spec(store)


@pytest.mark.parametrize(
    "error", [ImportError("no package"), OSError("refused"), TypeError(), KeyError("host")]
)
def test_a_store_that_cannot_be_opened_is_a_plain_error(error):
    class Broken(fsspec.AbstractFileSystem):
        def __init__(self, **options):
            raise error

    fsspec.register_implementation("broken", Broken, clobber=True)

    with pytest.raises(Unavailable, match=r"the store broken://a cannot be opened: \S"):
        ArtifactStore("broken://a", "job")


@pytest.mark.asyncio
async def test_a_worker_never_waits_for_the_store_on_its_loop(folder, monkeypatch):
    """Its heartbeats would stop, and Temporal would take it for lost."""
    write_spec("- {name: wrong, call: add, with: {a: 1, b: 2}, expect: {text: no}}")
    prepared = PreparedRun([], RunOptions(runs_remotely=True))
    ArtifactStore(str(folder), "job").put(
        "order", job_spec_for("job", prepared, None, prepared.plan.sessions)
    )
    threads, guard = [], ArtifactStore._as_unavailable

    def noting(store, verb):
        threads.append(threading.current_thread())
        return guard(store, verb)

    monkeypatch.setattr(ArtifactStore, "_as_unavailable", noting)
    temporal, activities = ActivityEnvironment(), Activities(Mock())
    temporal.info = dataclasses.replace(temporal.info, attempt=2)
    try:
        assert (
            await temporal.run(activities.run_session, JobSessionRef("job", str(folder)))
            == SessionStatus.FAILED
        )
    finally:
        await activities.close()
    assert (folder / "job/fleet/failed/0/0").exists()
    assert threading.current_thread() not in threads
