"""Work in a web page."""

from longrein.core import events as e
from longrein.core.steps import Steps
from longrein.session.verb import Result, Use, verb
lazy from longrein.session.browsing.performing import perform


@verb("read", timeout_s=None)
async def steps(use: Use, steps: Steps) -> Result | e.Step:
    """Perform steps in the browser, in order, until one fails. Returns what each did, and then the page's
    accessibility outline. Write as many as you can foresee, in one call to a reply."""
    return await perform(use, steps)
