"""Running a command in the box."""

from typing import Annotated

from msgspec import Meta

from longrein.core.events import Refused
from longrein.core.text import one_line
from longrein.environment.box import commands
from longrein.session.verb import Result, Use, verb

DEFAULT_TIMEOUT_S = 300
MAX_TIMEOUT_S = 3600


@verb("workspace", timeout_s=None)
async def shell(
    use: Use,
    command: Annotated[str, Meta(min_length=1)],
    timeout_s: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,
) -> Result:
    """Run a bash command in the working folder, with no input. Each call is a new shell; a process started with `&`
    keeps running. Gives the output and errors together, and the exit code if it is not 0."""
    box = await use.session.box()
    ran = await box.run(commands.shell(command), timeout_s)
    remark = f"[exit code {ran.exit_code}]" if ran.exit_code else ""
    if ran.timed_out:
        remark = f"[stopped after {timeout_s:g} s]"
    elif ran.flooded:
        remark = f"[stopped for printing more than {commands.MAX_PRINTED_BYTES // 2**20} MB]"
    # The kernel refuses these writes by itself, and its message is the only trace of that.
    blocked = [line for line in ran.output[-4096:].splitlines() if b": Read-only file system" in line]
    refusals = tuple(
        Refused(one_line(line.decode(errors="replace"), 200), "it is read-only", use.call) for line in blocked[:1]
    )
    return Result(ran.output, "error" if ran.exit_code else "ok", remark, ran.exit_code, ran.dropped, refusals)
