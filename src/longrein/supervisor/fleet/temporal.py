"""All that is asked of Temporal: to bring a ticket to a worker, and to bring it again if that worker goes silent."""

import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from longrein.core.errors import Fault, StoreFault
from longrein.supervisor.fleet.tickets import Ticket

log = logging.getLogger(__name__)

HEARTBEAT_S = 2
# Three heartbeats can be late, and another worker still goes on within a quarter of a minute.
SILENCE = timedelta(seconds=8)
CALL_TIMEOUT = timedelta(seconds=3)
# Temporal wants a bound. The one that counts is the task's budget.
LONGEST_SESSION = timedelta(days=3650)
RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=5))


@workflow.defn(name="longrein.session")
class Placement:
    @workflow.run
    async def run(self, task: str, epoch: int) -> None:
        await workflow.execute_activity(
            "session",
            args=(task, epoch),
            start_to_close_timeout=LONGEST_SESSION,
            heartbeat_timeout=SILENCE,
            retry_policy=RETRIES,
        )


class Temporal:
    def __init__(self, address: str, client: Client) -> None:
        self._address, self._client = address, client

    @classmethod
    async def connect(cls, address: str, identity: str | None = None) -> Temporal:
        """The namespace, TLS and an API key come from Temporal's own variables and profile."""
        options = ClientConfig.load_client_connect_config()
        options["target_host"] = address
        try:
            return cls(address, await Client.connect(**options, identity=identity))
        except RuntimeError as error:
            raise _away(address, error) from None

    async def send(self, queue: str, ticket: Ticket) -> None:
        try:
            await self._client.start_workflow(
                Placement.run,
                args=ticket,
                id=f"{queue}/{ticket.task}/{ticket.epoch}",
                task_queue=queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                task_timeout=CALL_TIMEOUT,
                rpc_timeout=CALL_TIMEOUT,
            )
        except RPCError as error:
            raise _away(self._address, error) from None

    def worker(self, queue: str, slots: int, session: Callable[[Ticket, bool], Awaitable[None]]) -> Worker:
        """`session` gets each ticket, and whether Temporal has given up on an earlier delivery of it."""

        @activity.defn(name="session")
        async def run(task: str, epoch: int) -> None:
            try:
                await session(Ticket(task, epoch), activity.info().attempt > 1)
            except (Fault, StoreFault) as fault:
                log.warning("%s", fault)
                raise ApplicationError("See the worker's log.", category=ApplicationErrorCategory.BENIGN) from None

        return Worker(
            self._client,
            task_queue=queue,
            workflows=[Placement],
            activities=[run],
            max_concurrent_activities=slots,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_S),
            graceful_shutdown_timeout=LONGEST_SESSION,
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A machine that vanishes leaves its open polls behind, and each can swallow a delivery for a while.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            # With no cache, no step of a workflow waits for the worker that took the last one.
            max_cached_workflows=0,
            # A busy machine is no deadlock, in a workflow of one line.
            debug_mode=True,
        )

    async def pollers(self, queue: str) -> dict[str, float]:
        """When each worker last asked this queue for work. Temporal forgets one after five minutes."""
        request = DescribeTaskQueueRequest(
            namespace=self._client.namespace,
            task_queue=TaskQueue(name=queue),
            # A worker with no free slot asks for no activity, but still for workflows.
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            described = await self._client.workflow_service.describe_task_queue(request, timeout=CALL_TIMEOUT)
        except RPCError as error:
            raise _away(self._address, error) from None
        return {poller.identity: poller.last_access_time.seconds for poller in described.pollers}


heartbeat = activity.heartbeat


def _away(address: str, error: Exception) -> Fault:
    return Fault(f"Cannot reach Temporal at {address}: {error}")
