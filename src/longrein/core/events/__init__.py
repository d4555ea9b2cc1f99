"""The events of a ledger. What the model said, what was executed and what was verified are different kinds."""

# ruff: noqa: F403, F405
from longrein.core.events.base import *
from longrein.core.events.executed import *
from longrein.core.events.life import *
from longrein.core.events.proposed import *
from longrein.core.events.verified import *

# How a runner hands back control: with a proposal for verification, by parking, or with an error.
Step = Proposed | Asked | Waiting | Ended
