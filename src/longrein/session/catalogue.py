"""How a model meets its role's verbs: under names that providers take, and on demand when there are many."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any

import apsw
import msgspec
from msgspec import Meta

from longrein.core.errors import Problem
from longrein.core.events import Call
from longrein.core.ports import VerbSchema
from longrein.core.text import counted, some
from longrein.session.verb import Result, Use, Verb, verb

# Past either of these, the tools of servers cost more in every request than a search for them costs once.
MAX_SHOWN_TOOLS = 20
MAX_SHOWN_BYTES = 20_000
MAX_WIRE_NAME = 64
MAX_FOUND = 5
MAX_WORDS = 100
# A mention in the name is worth three in the description. Verbs that are shown anyway come last.
_BEST = "SELECT verb FROM verbs WHERE verbs MATCH ? ORDER BY verb NOT LIKE '%.%', bm25(verbs, 0, 3, 1), verb LIMIT ?"


@verb("read")
async def find_verbs(use: Use, query: Annotated[str, Meta(pattern=r"\S")]) -> Result:
    """Search all your verbs, by keywords or by name. Gives the full contracts of the best matches, for `call`."""
    found = (await use.session.gate.catalogue()).search(query)
    lines = (msgspec.json.encode(contract(match)).decode() for match in found)
    return Result("\n".join(lines) or "No verb matches. Try other words.")


@verb("read")
async def call(use: Use, verb: str, args: dict[str, Any] | None = None) -> Result:
    """Call a verb that `find_verbs` gave you. `args` must fit its `parameters`."""
    # The gate has put the named verb in this call's place, unless that was `call` again.
    raise Problem("`call` cannot call itself.")


class Catalogue:
    def __init__(self, held: Mapping[str, Verb]) -> None:
        tools = [verb.schema for name, verb in held.items() if "." in name]
        many = len(tools) > MAX_SHOWN_TOOLS or len(msgspec.json.encode(tools)) > MAX_SHOWN_BYTES
        self.on_demand = many or {find_verbs.name, call.name} <= held.keys()
        self.verbs = {**held, find_verbs.name: find_verbs, call.name: call} if many else held
        self._by_wire_name = {wire_name(name): name for name in self.verbs if "." in name}

    def shown(self) -> list[VerbSchema]:
        """The tool list of a conversation. Nothing that is found later changes it."""
        schemas = {name: verb.schema for name, verb in self.verbs.items()}
        if not self.on_demand:
            return [msgspec.structs.replace(schema, name=wire_name(name)) for name, schema in schemas.items()]
        servers = Counter(name.partition(".")[0] for name in schemas if "." in name)
        if unlisted := some([f"{server} ({counted(count, 'verb')})" for server, count in servers.items()], 30):
            description = f"{find_verbs.schema.description} Only this finds those of: {unlisted}."
            schemas[find_verbs.name] = msgspec.structs.replace(find_verbs.schema, description=description)
        return [schema for name, schema in schemas.items() if "." not in name]

    def resolve(self, proposed: Call) -> Call:
        """The call under its verb's own name, so that the gate and the ledger see what is really asked for."""
        name, arguments = proposed.verb, proposed.arguments
        if name == call.name and name in self.verbs:
            try:
                inner = call.parse(msgspec.json.decode(arguments, type=dict))
                name, arguments = inner["verb"], msgspec.json.encode(inner["args"] or {}).decode()
            except msgspec.DecodeError, RecursionError, Problem:
                return proposed
        name = name if name in self.verbs else self._by_wire_name.get(name, name)
        return Call(proposed.id, name, arguments, proposed.ref)

    def search(self, query: str) -> list[Verb]:
        """The best matches by BM25. A verb that the query names comes first."""
        said = set(re.split(r"[\s,]+", query))
        named = [
            name
            for name in self.verbs
            if name == query or ("." in name and (name in said or name.partition(".")[2] == query))
        ]
        named.sort(key=lambda name: name not in said)
        words = " OR ".join(f'"{word}"' for word in [*dict.fromkeys(_words(query))][:MAX_WORDS])
        ranked = [name for (name,) in self._index.execute(_BEST, (words or '""', MAX_FOUND))]
        return [self.verbs[name] for name in dict.fromkeys([*named, *ranked])][:MAX_FOUND]

    @cached_property
    def _index(self) -> apsw.Connection:
        index = apsw.Connection(":memory:")
        index.execute("CREATE VIRTUAL TABLE verbs USING fts5 (verb UNINDEXED, name, about, tokenize = 'porter')")
        with index:
            for name, held in self.verbs.items():
                about = " ".join([held.schema.description, *held.schema.parameters.get("properties", ())])
                index.execute(
                    "INSERT INTO verbs VALUES (?, ?, ?)", (name, " ".join(_words(name)), " ".join(_words(about)))
                )
        return index


def contract(verb: Verb) -> dict[str, Any]:
    terms = {
        **msgspec.structs.asdict(verb.schema),
        "result": verb.returns,
        "effect": verb.effect,
        "version": verb.version,
        "timeout_s": verb.timeout_s,
        "may_be_retried": verb.effect == "read" or verb.idempotent,
    }
    return {term: value for term, value in terms.items() if value is not None}


def wire_name(name: str) -> str:
    """`files.read` becomes `files__read`. A name that this could confuse with another ends in a digest."""
    plain = re.sub(r"[^\w-]", "_", name.replace(".", "__", 1), flags=re.ASCII)
    if len(plain) <= MAX_WIRE_NAME and name in (plain, plain.replace("__", ".", 1)):
        return plain
    return f"{plain[: MAX_WIRE_NAME - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _words(text: str) -> Iterator[str]:
    """Each word and its parts, so that `listS3Buckets` meets "buckets", and "github" meets GitHub."""
    for word in re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", text):
        yield from dict.fromkeys([word, *re.split(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", word)])
