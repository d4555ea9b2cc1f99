"""Reading a role's Prometheus: queries, alerts and the names of metrics. Nothing here can change it."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from longrein.core.errors import Problem
from longrein.core.text import one_line
from longrein.session.authority import Warden
from longrein.session.metrics import Metrics, Series
from longrein.session.verb import Result, Use, verb

# Enough to see when a line bent, and few enough for thirty lines to fit in one result.
POINTS, MAX_SERIES = 30, 30
MAX_ALERTS, MAX_NAMES = 50, 500
MAX_MINUTES = 30 * 24 * 60


@verb("read")
async def metrics(
    use: Use,
    query: Annotated[str, Meta(pattern=r"\S", max_length=4000, description="PromQL.")],
    minutes: Annotated[float, Meta(ge=0, le=MAX_MINUTES, description="How far back to go. 0 is now only.")] = 0,
) -> Result:
    """Query Prometheus. Gives one line for each series: its value now, or its course, with times in UTC."""
    if minutes:
        end, step = time.time(), max(1, round(minutes * 60 / POINTS))
        found = await _of(use).series("query_range", query=query, start=end - minutes * 60, end=end, step=step)
    else:
        found = await _of(use).series("query", query=query)
    return _listed([_line(series) for series in found], MAX_SERIES, "series")


@verb("read")
async def metrics_alerts(use: Use) -> Result:
    """List the alerts that are firing or pending in Prometheus, with their labels and since when."""
    alerts = sorted((await _of(use).get("alerts"))["alerts"], key=lambda alert: str(alert["state"]))
    lines = [
        f"{alert['state']} since {alert.get('activeAt')}: {Series(alert['labels']).name} = {alert.get('value')} "
        + one_line("; ".join(alert.get("annotations", {}).values()), 400)
        for alert in alerts
    ]
    return _listed(lines, MAX_ALERTS, "alerts")


@verb("read")
async def metrics_names(use: Use, containing: str = "") -> Result:
    """List the names of the metrics in Prometheus that contain this text."""
    names = await _of(use).get("label/__name__/values")
    return _listed([name for name in names if containing.lower() in name.lower()], MAX_NAMES, "names")


def _of(use: Use) -> Metrics:
    if not use.session.contract.role.prometheus:
        raise Problem("This role has no Prometheus.")
    return Metrics(use.session, use.session.contract.role, Warden(use.session))


def _line(series: Series) -> str:
    samples = (f"{value:.6g} at {datetime.fromtimestamp(at, UTC):%m-%dT%H:%M:%S}" for at, value in series.samples)
    return f"{series.name} {', '.join(samples)}"


def _listed(lines: Sequence[str], most: int, what: str) -> Result:
    more = f"[{most} of {len(lines):,} {what}.]" if len(lines) > most else ""
    return Result("\n".join(lines[:most]) or f"No {what}.", remark=more)
