"""Which paths a task may read and write. Globs are written as in .gitignore, from the top of the project."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct
lazy from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# No `!`: an exception inside a list would let a role take back what it inherited.
Glob = Annotated[str, Meta(pattern=r"^[^!#\s].*(?<![\\\s])$")]

HIDDEN_BY_DEFAULT = (
    *(".env", ".env.*", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".ssh/", ".aws/", ".gnupg/"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials.json", "*.tfstate"),
)
TEMPLATES = (".env.example", ".env.sample", ".env.template")
ALWAYS_PROTECTED = (".longrein",)
_FOREIGN = {
    r"\{[^{}]*,[^{}]*\}": "write one glob for each choice",
    r"\\(\w|\*\*)": "separate folders with `/`",
    r"(^|/)\.\.(/|$)": "write it from the top of the project, without `..`",
    r"^\.?/?$": "write `**` for everything",
}
# One with no range, such as `[jt]`, cannot be wrong, so the library for globs need not be loaded to try it.
_PLAIN_CLASS = re.compile(r"\[-?\w+\]")


@lru_cache(maxsize=1024)
def matcher(globs: tuple[str, ...], *, any_case: bool = False) -> Callable[[str], object]:
    """One test for many globs. A path that ends in `/` is a folder."""
    if not globs or "**" in globs:
        return lambda path: bool(globs)
    globs = tuple(glob[1:] if glob.startswith("./") else glob for glob in globs)
    # To git, `a/**/` is the folders inside `a`; pathspec would take the files beside them too.
    sources = (GitIgnoreSpecPattern.pattern_to_regex(glob + "*/" * glob.endswith("**/"))[0] for glob in globs)
    joined = "|".join(re.sub(r"\(\?P<\w+>", "(?:", source) for source in sources if source)
    return re.compile(joined or "(?!)", re.DOTALL | (re.IGNORECASE if any_case else 0)).search


@lru_cache  # Every contract that is read holds the same long lists.
def require_globs(*globs: str) -> None:
    """Refuses the forms that other tools take and git does not. Each would match nothing, and so guard nothing."""
    for glob in globs:
        for form, advice in _FOREIGN.items():
            if re.search(form, glob):
                raise ValueError(f"The glob `{glob}` would match nothing: {advice}")
        try:
            matcher((glob,) if "[" in _PLAIN_CLASS.sub("", glob) or glob.endswith("\\") else ())
        except re.error as error:
            raise ValueError(f"The glob `{glob}` has a {error.msg}; write a literal `[` as `\\[`") from None


def covers(globs: tuple[str, ...], glob: str) -> bool:
    """Whether every path that `glob` matches is sure to match one of `globs`. It errs towards no."""
    folders = (wide.removesuffix("**") for wide in globs if wide.endswith("/**"))
    anchored = "/" in glob.rstrip("/")
    return "**" in globs or glob in globs or (anchored and any(glob.startswith(folder) for folder in folders))


class Scope(Struct, frozen=True):
    read: tuple[str, ...]
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    reveal: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()

    def hidden(self, path: str) -> bool:
        if matcher(self.hide, any_case=True)(path):
            return True
        secret = matcher(HIDDEN_BY_DEFAULT, any_case=True)(path)
        return bool(secret and not matcher(TEMPLATES + self.reveal)(path))

    def readable(self, path: str) -> bool:
        return bool(matcher(self.read)(path)) and not self.hidden(path)

    def why_not_write(self, path: str) -> str | None:
        if not self.write:
            return "this role is read-only"
        if not self.readable(path):
            return "it is hidden from this task"
        if matcher(ALWAYS_PROTECTED + self.protect, any_case=True)(path):
            return "it is protected"
        if not matcher(self.write)(path):
            return f"it is outside the write scope ({', '.join(self.write)})"
        return None
