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
from mcprig.fleet.workflows import EVERYONE, SessionRef, WorkerCheckWorkflow, queue_for

PATIENCE = timedelta(seconds=6)


async def connect(address: str, identity: str | None = None) -> Client:
    if "://" in address:
        raise UsageError(f"Temporal's address is host:port, as in localhost:7233, and not {address}")
    try:
        config = ClientConfig.load_client_connect_config()
        learn_secret(config.get("api_key"), "Temporal's API key")
        config["target_host"] = address
        async with asyncio.timeout(PATIENCE.seconds):
            client = await Client.connect(
                **config, identity=identity, runtime=Runtime(telemetry=TelemetryConfig(logging=None))
            )
            await _require_the_namespace(client)
    except (RuntimeError, TimeoutError, ValueError, RPCError) as error:
        why = (
            "it refuses the connection"
            if "refused" in str(error)
            else one_line(str(error), 300) or "it does not answer"
        )
        raise Unavailable(
            f"Temporal at {address} cannot be used: {why}. `temporal server start-dev` starts one."
        ) from None
    return client


async def _require_the_namespace(client: Client) -> None:
    try:
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except RPCError as error:
        if error.status is not RPCStatusCode.PERMISSION_DENIED:  # a key may run workflows, and not this
            raise


async def require_workers(client: Client, needs: Iterable[str], part: SessionRef | None = None) -> None:
    """With a part, one of each kind must also show that it can do that job."""
    for outcome in await asyncio.gather(
        *(_roll_call(client, need, part) for need in needs), return_exceptions=True
    ):
        if isinstance(outcome, RPCError):
            raise Unavailable(f"Temporal does not answer: {one_line(outcome.message)}")
        if isinstance(outcome, BaseException):
            raise outcome


async def _roll_call(client: Client, need: str, part: SessionRef | None) -> None:
    for asked, patience in ((None, PATIENCE), *([(part, timedelta(minutes=3))] if part else ())):
        try:
            await client.execute_workflow(
                WorkerCheckWorkflow.run,
                asked,
                id=f"mcprig-roll-call-{uuid.uuid4().hex}",
                task_queue=queue_for(need),
                execution_timeout=patience,
                rpc_timeout=patience * 2,
            )
        except WorkflowFailureError as error:
            cause: BaseException | None = error.cause
            while cause and not isinstance(cause, ApplicationError):
                cause = cause.__cause__
            raise Unavailable(
                cause.message if isinstance(cause, ApplicationError) else await _absence(client, need)
            ) from None


async def _absence(client: Client, need: str) -> str:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=EVERYONE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    seen = sorted(
        {each.identity for each in (await client.workflow_service.describe_task_queue(request)).pollers}
    )
    others = f" Seen lately: {some_of(seen)}." if seen else ""
    wanted = "" if need == "plain" else f" with {need}"
    return (
        f"no worker of mcprig {VERSION}{wanted} answers. Start one with `mcprig worker --temporal "
        f"ADDRESS`.{others}"
    )
