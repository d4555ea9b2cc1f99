"""Running a command in the box."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from longrein.core.events import Refused
from longrein.core.text import one_line
from longrein.environment.box import commands
from longrein.session.verb import Result, Use, verb

DEFAULT_TIMEOUT_S = 300
MAX_TIMEOUT_S = 3600
# The kernel refuses these by itself, and a program's message is the only trace of that.
READ_ONLY = re.compile(rb": Read-only file system")
NO_NETWORK = re.compile(
    rb"Could not resolve host|[Tt]emporary failure in name resolution|EAI_AGAIN|Network is unreachable"
    rb"|network was disabled|Network connectivity is disabled"
)
HOW_TO_ASK = 'To request a host, call `ask` with grant "host:NAME", "host:pypi" or "host:npm".'


@verb("workspace", timeout_s=None)
async def shell(
    use: Use,
    command: Annotated[str, Meta(min_length=1)],
    timeout_s: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,
) -> Result:
    """Run a bash command in the working folder, with no input. Each call is a new shell; a process started with `&`
    keeps running. Gives the output and errors together, and the exit code if it is not 0."""
    ran = await (await use.session.box()).run(commands.shell(command), timeout_s)
    authority = use.session.authority
    news = authority.warden.news()
    if ran.exit_code and not news and authority.can_ask and NO_NETWORK.search(ran.output[-4096:]):
        news = [f"This box reaches only the hosts on its list, through its proxy. {HOW_TO_ASK}"]
    return result_of(use, ran, timeout_s, news)


def result_of(use: Use, ran: commands.Ran, timeout_s: float, news: Sequence[str]) -> Result:
    remark = f"[exit code {ran.exit_code}]" if ran.exit_code else ""
    if ran.timed_out:
        remark = f"[stopped after {timeout_s:g} s]"
    elif ran.flooded:
        remark = f"[stopped for printing more than {commands.MAX_PRINTED_BYTES // 2**20} MB]"
    refusals = []
    if ran.limit:
        refusals.append(Refused("go on with the command", f"the box hit its limit of {ran.limit}", use.call))
    signs = [(READ_ONLY, "it is read-only")]
    if ran.exit_code:
        signs.append((NO_NETWORK, "the box has no such way out"))
    for sign, why in signs:
        if sign.search(tail := ran.output[-4096:]):
            line = next(filter(sign.search, use.session.authority.secrets.redact(tail).splitlines()), b"a command")
            refusals.append(Refused(one_line(line.decode(errors="replace"), 200), why, use.call))
    remark = "\n".join(filter(None, (remark, *(f"[{line}]" for line in news))))
    return Result(ran.output, "error" if ran.exit_code else "ok", remark, ran.exit_code, ran.dropped, tuple(refusals))
