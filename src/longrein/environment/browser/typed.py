"""What a person typed into the page. It is kept in memory only, and only so as to be left out of everything else."""

import json
import re
from urllib.parse import quote, quote_plus

HIDDEN = "[hidden]"
# A shorter value, such as one box of a code, is found all over any page. It is hidden only as a field's value.
MIN_LENGTH = 4
# The page's own scripts can report values too.
MAX_FIELDS = 1000

# Runs in every document. A user name is not reported: sites show it everywhere, and it is often a word like "admin".
LISTENER = """
(() => {
  const keys = new WeakMap();
  const isName = field => field.type !== "password" &&
    /^(user_?(name|id)?|login|e-?mail)$/i.test(field.autocomplete || field.name || field.id || "");
  const report = event => {
    const field = event.composedPath()[0];
    if (isName(field) || ["checkbox", "radio", "select-one", "select-multiple"].includes(field.type)) return;
    if (!keys.has(field)) keys.set(field, String(Math.random()));
    longreinTyped(keys.get(field), field.value ?? field.textContent, field.type === "password");
    if (event.type === "change") keys.delete(field);
  };
  for (const type of ["input", "change"]) addEventListener(type, report, true);
})()
"""


class Typed:
    def __init__(self) -> None:
        self._by_field: dict[str, str] = {}

    def add(self, field: str, value: str) -> None:
        if value.strip() and (field in self._by_field or len(self._by_field) < MAX_FIELDS):
            self._by_field[field] = value

    @property
    def phrases(self) -> list[str]:
        return [value for value in set(self._by_field.values()) if len(value.strip()) >= MIN_LENGTH]

    def within(self, value: str) -> bool:
        return value in self._by_field.values() or self.hide(value) != value

    def hide(self, text: str) -> str:
        forms = {form for value in self.phrases for form in _spellings(value)}
        for form in sorted(forms, key=len, reverse=True):
            text = re.sub(re.escape(form), HIDDEN, text, flags=re.IGNORECASE)
        for value in set(self._by_field.values()):
            field = rf'^(\s*- (?:textbox|spinbutton)\b.*: )"?{re.escape(value)}"?$'
            text = re.sub(field, rf"\1{HIDDEN}", text, flags=re.MULTILINE)
        return text


def _spellings(value: str) -> set[str]:
    """As it may come back: in an outline, a script or an address."""
    tidy = " ".join(value.split())
    in_a_form = quote_plus(value, safe="*").replace("~", "%7E")
    quoted = (json.dumps(tidy, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    return {value, tidy, tidy.replace("'", "''"), *quoted, quote(value, safe=""), quote_plus(value), in_a_form}
