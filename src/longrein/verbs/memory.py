"""Keeping notes, getting back what has left the prompt, and leaving word for later tasks."""

import asyncio
from typing import Annotated

from msgspec import Meta

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.images import media_type
from longrein.core.text import one_line
from longrein.session.memory.material import Material
from longrein.session.session import Session
from longrein.session.verb import Result, Use, verb
from longrein.store import role_memory
from longrein.verbs.files import MAX_LINE, MAX_PAGE, SEARCH_TIMEOUT_S

Text = Annotated[str, Meta(pattern=r"\S", max_length=1000)]
Evidence = Annotated[str, Meta(description="The call that shows it: `last`, its command or path, or its address.")]


@verb("read")
async def note(use: Use, kind: e.NoteKind, text: Text, evidence: Evidence = "") -> Result:
    """Keep a note for the rest of this task. A long conversation is replaced by a summary; notes stay word for word.
    A finding needs evidence."""
    material = use.session.view(Material)
    seq = material.find(evidence)
    if kind == "finding" and not seq:
        why = f"`{one_line(evidence, 80)}` is no call of this task" if evidence else "it names no evidence"
        return Result(f"Kept as an assumption, because {why}.", events=(e.Noted("assumption", text),))
    shown_by = f" Its evidence is {material.entries[seq]}." if seq else ""
    return Result(f"Kept.{shown_by}", events=(e.Noted(kind, text, seq),))


@verb("read")
async def recall(
    use: Use,
    ref: str,
    offset: Annotated[int, Meta(ge=0, description="The first line, counted from 1.")] = 1,
    limit: Annotated[int, Meta(ge=1)] = 200,
    pattern: Annotated[str, Meta(description="Only lines that match this regular expression.")] = "",
) -> Result:
    """Page or search what this task has stored. `ref` is an address (`blob:1f3a…`, or a call such as `c12`), or one of
    `calls` (the list of them), `outputs` (all results), `notes`, `files` (those changed), `diff`."""
    session, ref = use.session, ref.strip().strip("`")
    data = await _stored(session, ref)
    if media_type(data):
        return Result(f"{ref} is an image.", images=(data,))
    lines = _lines(data)
    numbered = [f"{number}\t{line}" for number, line in enumerate(lines[max(offset, 1) - 1 :], max(offset, 1))]
    if pattern:
        found = await _matching(session, lines, pattern)
        numbered = [f"{number}\t{lines[number - 1]}" for number in found if number >= offset]
    page, size = [], 0
    for line in numbered[:limit]:
        page.append(line)
        if (size := size + len(line) + 1) > MAX_PAGE - MAX_LINE:
            break
    rest = numbered[len(page) :]
    more = f"[{len(rest):,} more lines. Go on with offset {rest[0].split()[0]}.]" if rest else ""
    done = None if pattern or offset > 1 else session.view(Material).calls.get(ref)
    images = tuple(session.store.blob(image.sha256) for image in done.ended.images) if done else ()
    return Result("\n".join(page) or f"[None of its {len(lines):,} lines.]", remark=more, images=images)


@verb("read")
async def remember(use: Use, text: Annotated[str, Meta(pattern=r"\S", max_length=500)]) -> Result:
    """Leave a lasting fact about this project, such as how its tests are run, for later tasks of your role."""
    session = use.session
    role_memory.keep(session.store, session.contract, session.task.id, use.call, " ".join(text.split()))
    return Result("Remembered.")


async def _stored(session: Session, ref: str) -> bytes:
    material, task, objects = session.view(Material), session.task, session.objects

    def whole(ended: e.CallEnded) -> bytes:
        return session.store.blob(ended.output.sha256) if ended.output else ended.text.encode()

    match ref:
        case "calls":
            return "\n".join(map(str, material.calls.values())).encode()
        case "outputs":
            seen = (done.ended for done in material.calls.values() if done.ended.verb != "recall")
            return "\n".join(f"{one.call}: {line}" for one in seen for line in one.text.splitlines()).encode()
        case "notes":
            return "\n".join(map(material.note, material.notes)).encode()
        case "files":
            return "\n".join(objects.paths(task.base, task.tree)).encode()
        case "diff":
            trees = (objects.visible(tree, session.contract.scope) for tree in (task.base, task.tree))
            return await asyncio.to_thread(objects.diff, *trees)
    if done := material.calls.get(ref):
        return whole(done.ended)
    # The contract names files and roles that the task was never shown.
    is_contract = task.contract.sha256.startswith(ref.removeprefix("blob:"))
    if not is_contract and (data := session.store.held(task.id, ref)) is not None:
        return data
    raise Problem(f"This task has stored nothing at `{one_line(ref, 80)}`. `calls` lists what it has.")


def _lines(data: bytes) -> list[str]:
    """A long line counts as several, so that every part of it can be reached."""
    lines = (line.decode(errors="backslashreplace") for line in data.splitlines())
    return [line[at : at + MAX_LINE] for line in lines for at in range(0, len(line) or 1, MAX_LINE)]


async def _matching(session: Session, lines: list[str], pattern: str) -> list[int]:
    """ripgrep takes linear time on any pattern, and in the box it holds up no other task."""
    argv = ["rg", "--no-config", "--text", "--line-number", "--max-columns=1", f"--regexp={pattern}", "-"]
    ran = await (await session.box()).run(argv, SEARCH_TIMEOUT_S, stdin="\n".join(lines).encode())
    if ran.exit_code > 1:
        raise Problem(ran.output.decode(errors="replace"))
    numbers = (line.partition(b":")[0] for line in ran.output.splitlines())
    return [int(number) for number in numbers if number.isdigit() and 0 < int(number) <= len(lines)]
