"""Prints the seconds that DBOS takes to run no-op steps. Usage: SHAPE SIZE DATABASE_URL.

A node is a step, which is lighter than a workflow of its own. A task is a workflow of one step.
"""

import asyncio
import sys
import time

from dbos import DBOS

# By default there is no limit, and a wide fan-out starts thousands of threads that only wait for one another.
THREADS = 32

DBOS(config={"name": "race", "system_database_url": sys.argv[3], "log_level": "ERROR", "max_executor_threads": THREADS})


@DBOS.step()
def idle() -> int:
    return 1


@DBOS.step()
async def idle_async() -> int:
    return 1


@DBOS.workflow()
def chain(size: int) -> int:
    return sum(idle() for _ in range(size))


@DBOS.workflow()
async def gathered(size: int) -> int:
    ran = sum(await asyncio.gather(*(idle_async() for _ in range(size))))
    return ran * await idle_async()


def fan_out(size: int) -> int:
    return loop.run_until_complete(gathered(size))


def tasks(size: int) -> int:
    """Each is started in the background, in this process, which spares it a queue's polling."""
    handles = [DBOS.start_workflow(chain, 1) for _ in range(size)]
    return sum(handle.get_result() for handle in handles)


loop = asyncio.new_event_loop()
run, size = {"chain": chain, "fan-out": fan_out, "tasks": tasks}[sys.argv[1]], int(sys.argv[2])
DBOS.launch()
run(2)
began = time.perf_counter()
assert run(size) == size
print(time.perf_counter() - began)
DBOS.destroy()
