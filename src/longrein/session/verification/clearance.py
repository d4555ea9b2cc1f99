"""What a change must pass before its checks: no secret added or lost, and dependencies that install afresh."""

import asyncio

from longrein.core import events as e
from longrein.core.text import head_and_tail, some
from longrein.environment import dependencies
from longrein.session.session import Session
from longrein.session.verification.checks import MAX_FEEDBACK


async def objection(session: Session, caveats: list[str]) -> e.Returned | None:
    contract, tree, secrets = session.contract, session.task.tree, session.authority.secrets
    if tree == contract.base:
        return None
    if leaks := await asyncio.to_thread(secrets.leaks, contract.base, tree):
        reason = secrets.redact.text(f"The change adds a secret to {some(leaks)}, so it cannot be delivered.")
        return e.Returned("not_delivered", reason, "Take it out. Code should read a secret from its environment.")
    if damaged := await asyncio.to_thread(secrets.overwritten, contract.base, tree):
        reason = f"The change replaces withheld text in {some(damaged)} with its `[redacted:…]` marker."
        return e.Returned("not_delivered", reason, "Restore the file, and change it with `edit`.")
    if paths := dependencies.changed(session.objects, contract, contract.base, tree):
        try:
            fresh = await session.authority.set_up(tree)
        except dependencies.SetupFailed as failure:
            reason = f"The set-up command `{contract.settings.setup}` fails with the changes to {some(paths)}."
            return e.Returned("check_failed", reason, head_and_tail(failure.output, MAX_FEEDBACK, "the set-up's event"))
        how = "It was verified with a fresh set-up." if fresh else "There is no set-up command to install them afresh."
        caveats.append(f"The change touches dependency files: {some(paths)}. {how}")
    return None
