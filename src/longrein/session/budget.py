"""One budget for a task and all beneath it. Running out parks the task for a person."""

from longrein.core import events as e
from longrein.session.progress import Answers
from longrein.session.session import Session


def exhausted(session: Session) -> e.Asked | e.Ended | None:
    """The step to take in place of more work, if the budget allows none."""
    answers = [answer for _, answer in session.view(Answers).about("budget")]
    if answers and not answers[-1].approved:
        return e.Ended("error", "The budget ran out, and no more was granted.", "budget")
    limits, spend = session.contract.role.limits, session.store.spend(session.task)
    rounds = 1 + len(answers)
    usd = limits.usd + sum(answer.budget_usd or limits.usd for answer in answers)
    used_up = {
        f"${usd:g}": spend.usd >= usd,
        f"{limits.turns * rounds} turns": spend.requests >= limits.turns * rounds,
        f"{limits.tokens * rounds:,} tokens": spend.input_tokens + spend.output_tokens >= limits.tokens * rounds,
        f"{limits.minutes * rounds:g} minutes": spend.seconds + session.journal.unbilled_s
        >= limits.minutes * rounds * 60,
    }
    for limit, reached in used_up.items():
        if reached:
            return session.request(f"budget/{rounds}", "budget", f"The budget of {limit} is used up.")
    return None
