"""Makes a user's shell command fail when its work does. Left alone, bash reports only what ran last."""

import re

_ONLY_SHOWS = ("tee", "tail", "cat")


def strict(command: str, *, check: bool = False) -> str:
    """`pipefail` is not for every pipeline: `grep -q` and `head` leave early, which kills a healthy writer.

    A check that was cut short so has proved nothing, and there `head` counts too.
    """
    viewers = "|".join((*_ONLY_SHOWS, "head") if check else _ONLY_SHOWS)
    ends_in_a_viewer = re.search(rf"(?m)(?<!\|)\|&?\s*({viewers})(?![\w.-])[^|\n]*($|\|\||&&|;)", command)
    return "set -e; " * ("\n" in command.strip()) + "set -o pipefail; " * bool(ends_in_a_viewer) + command
