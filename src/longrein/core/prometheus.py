"""Where a role's metrics are, and the conditions on them that mean "healthy"."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from longrein.core.errors import Problem

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_CONDITION = re.compile(r"(.*\S)\s*(?<![<>=!])(<=?|>=?|==|!=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.DOTALL)
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")


class Condition(NamedTuple):
    """Longrein compares for itself: in PromQL a comparison drops the series that fail it, and so hides them."""

    query: str
    comparison: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Condition:
        found = _CONDITION.fullmatch(text.strip())
        if not found or re.search("[<>]|[=!]=", re.sub(r"\{[^}]*\}", "", _STRING.sub("", found[1]))):
            raise Problem(f"`{text}` is not a condition: write a query, one comparison and a number, as in `up == 1`.")
        return cls(found[1], found[2], float(found[3]))

    def holds(self, values: Sequence[float]) -> bool:
        """No data is no recovery: a service that has died reports no errors either."""
        compare = _COMPARISONS[self.comparison]
        return bool(values) and all(not math.isnan(value) and compare(value, self.limit) for value in values)

    def __str__(self) -> str:
        return f"{self.query} {self.comparison} {self.limit:g}"


class Prometheus(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    url: Annotated[str, Meta(pattern=r"^https?://[^/\s@?#]+(/[^\s?#]*)?\Z")]
    healthy: tuple[str, ...] = ()
    # All the conditions must hold for `hold_s` on end, starting within `within_s`.
    hold_s: Annotated[float, Meta(gt=0, le=3600)] = 60
    within_s: Annotated[float, Meta(gt=0, le=3600)] = 600

    def __post_init__(self) -> None:
        if not urlsplit(self.url).hostname or urlsplit(self.url).port == 0:
            raise ValueError("`url` must name a host")
        try:
            for text in self.healthy:
                Condition.parse(text)
        except Problem as problem:
            raise ValueError(str(problem).removesuffix(".")) from None
