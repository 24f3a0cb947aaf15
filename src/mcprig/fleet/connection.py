"""Reaching Temporal, by its own conventions: its TEMPORAL_… variables and its config file."""

import asyncio
import uuid
from collections.abc import Iterable
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from mcprig.core.errors import Unavailable, UsageError
from mcprig.core.secrets import learn_secret
from mcprig.core.text import one_line, some_of
from mcprig.core.version import VERSION
from mcprig.fleet.workflows import SHARED_QUEUE, JobSessionRef, WorkerCheckWorkflow, queue_for

RPC_TIMEOUT = timedelta(seconds=6)


async def connect(address: str, identity: str | None = None) -> Client:
    if "://" in address:
        raise UsageError(f"Temporal's address is host:port, as in localhost:7233, and not {address}")
    try:
        config = ClientConfig.load_client_connect_config()
        learn_secret(config.get("api_key"), "Temporal's API key")
        config["target_host"] = address
        async with asyncio.timeout(RPC_TIMEOUT.seconds):
            client = await Client.connect(
                **config, identity=identity, runtime=Runtime(telemetry=TelemetryConfig(logging=None))
            )
            await _require_namespace(client)
    except (RuntimeError, TimeoutError, ValueError, RPCError) as error:
        reason = "it refuses the connection" if "refused" in str(error) else one_line(str(error), 300)
        reason = reason or "it does not answer"
        raise Unavailable(
            f"Temporal at {address} cannot be used: {reason}. `temporal server start-dev` starts one."
        ) from None
    return client


async def _require_namespace(client: Client) -> None:
    try:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except RPCError as error:
        if error.status is not RPCStatusCode.PERMISSION_DENIED:  # a key may run workflows, and not this
            raise


async def require_workers(client: Client, needs: Iterable[str], ref: JobSessionRef | None = None) -> None:
    """Checks that a worker answers for each need. With `ref`, it must also be able to prepare that job."""
    checks = (_check_worker(client, need, ref) for need in needs)
    for outcome in await asyncio.gather(*checks, return_exceptions=True):
        if isinstance(outcome, RPCError):
            raise Unavailable(f"Temporal does not answer: {one_line(outcome.message)}")
        if isinstance(outcome, BaseException):
            raise outcome


async def _check_worker(client: Client, need: str, ref: JobSessionRef | None) -> None:
    timeout = timedelta(minutes=3) if ref else RPC_TIMEOUT
    if ref:
        await _check_worker(client, need, None)  # fails quickly if there is no worker at all
    try:
        await client.execute_workflow(
            WorkerCheckWorkflow.run,
            ref,
            id=f"mcprig-worker-check-{uuid.uuid4().hex}",
            task_queue=queue_for(need),
            execution_timeout=timeout,
            rpc_timeout=timeout * 2,
        )
    except WorkflowFailureError as error:
        cause: BaseException | None = error.cause
        while cause and not isinstance(cause, ApplicationError):
            cause = cause.__cause__
        message = (
            cause.message if isinstance(cause, ApplicationError) else await _no_worker_message(client, need)
        )
        raise Unavailable(message) from None


async def count_workers(address: str) -> int:
    """Temporal goes on listing a worker for some minutes after it has ended."""
    return len(await _workers_seen_lately(await connect(address)))


async def _workers_seen_lately(client: Client) -> list[str]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=SHARED_QUEUE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    queue = await client.workflow_service.describe_task_queue(request)
    return sorted({poller.identity for poller in queue.pollers})


async def _no_worker_message(client: Client, need: str) -> str:
    identities = await _workers_seen_lately(client)
    others = f" Seen lately: {some_of(identities)}." if identities else ""
    wanted = "" if need == "plain" else f" with {need}"
    return (
        f"no worker of mcprig {VERSION}{wanted} answers. Start one with `mcprig worker --temporal "
        f"ADDRESS`.{others}"
    )
