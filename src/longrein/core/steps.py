"""The small language in which work in a browser is written, by a model or by a person."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

# Enough for a long form. A model sees the page again between two lists.
MAX_STEPS = 200

Text = Annotated[str, Meta(pattern=r"\S")]
Address = Annotated[str, Meta(pattern="^https?://")]


class _Step(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="do"):
    @property
    def verb(self) -> str:
        return f"browser.{self.__struct_config__.tag}"

    @property
    def arguments(self) -> dict[str, Any]:
        return {key: value for key, value in msgspec.to_builtins(self).items() if key != "do"}


class OnElement(_Step, frozen=True, kw_only=True):
    """An element is named as the outline shows it: `button "Save"` has the role `button` and the name `Save`."""

    name: str = ""
    role: Annotated[str, Meta(pattern=r"^[a-z]+$")]
    nth: Annotated[int, Meta(ge=1, description="Which one, if several match.")] | None = None

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"' if self.name else self.role


class Open(_Step, frozen=True, tag="open"):
    """Go to an address."""

    url: Address


class Click(OnElement, frozen=True, kw_only=True, tag="click"):
    """Click a link, a button, a checkbox or any other element."""


class Fill(OnElement, frozen=True, kw_only=True, tag="fill"):
    """Replace the text of a field. With `enter`, then press Enter."""

    value: str
    enter: bool = False


class Select(OnElement, frozen=True, kw_only=True, tag="select"):
    """Choose an option of a list by its text."""

    option: str


class Expect(_Step, frozen=True, tag="expect"):
    """Wait until the page shows this text or, with `absent`, until it does not."""

    text: Text
    absent: bool = False


class Extract(OnElement, frozen=True, kw_only=True, tag="extract"):
    """Report the text of an element."""


class HandOver(_Step, frozen=True, tag="hand_over"):
    """Give the page to the user, for a password, a code or a captcha. It comes back when it shows `until`."""

    reason: Text
    until: Text | None = None


class Confirm(_Step, frozen=True, tag="confirm"):
    """Have the user look at the page and agree. A step that sends a change is confirmed without this."""

    question: Text


class Prove(_Step, frozen=True, tag="prove"):
    """Load an address afresh and find the result there: this text or, with `absent`, the lack of it."""

    url: Address
    text: Text
    absent: bool = False


Step = Open | Click | Fill | Select | Expect | Extract | HandOver | Confirm | Prove
Steps = Annotated[list[Step], Meta(min_length=1, max_length=MAX_STEPS)]


class Saved(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A file of steps that run with no model."""

    goal: Text
    steps: Steps
    outcome: Literal["delivered", "answered", "no_change"] = "delivered"

    def __post_init__(self) -> None:
        if self.outcome == "delivered" and not any(isinstance(step, Prove) for step in self.steps):
            raise ValueError("Steps that change something need a `prove` step; for others, write `outcome: answered`")
