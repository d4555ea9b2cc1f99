"""What a session may reach beyond its files: its leases, and the boxes that are opened under them."""

from collections.abc import Iterable, Sequence

import msgspec

from longrein.core import events as e
from longrein.core import leases, servers
from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.hosts import Registry
from longrein.core.leases import Leases
from longrein.core.role import lists
from longrein.core.text import one_line
from longrein.environment.box import commands
from longrein.environment.dependencies import set_up
from longrein.environment.opening import OpenBox
from longrein.environment.outfit import Outfit
from longrein.environment.workspace import Prepared
from longrein.session.secrets import Secrets
from longrein.settings import secrets
from longrein.store import packing
lazy from longrein.environment.network.gateway import Gateway
lazy from longrein.session.session import Session

# A program that retries can be refused without end. Past this many different ones, a box's refusals go unrecorded
# until the next call ends.
MAX_REFUSALS = 20


class Warden:
    """Answers for one box's connections from the ledger, and writes them to it."""

    def __init__(self, session: Session, *, can_ask: bool = False, rests_on: Sequence[str] = ()) -> None:
        """When one of the grants that the box `rests_on` ends, so does all its network."""
        self._session, self._can_ask, self._rests_on = session, can_ask, rests_on
        self._told: dict[tuple[str, str], str] = {}

    def lapsed(self, grant: str, *, fresh: bool = True) -> str | None:
        if fresh:
            self._session.journal.refresh()
        held, now = self._session.view(Leases), self._session.store.db.now()
        return next(filter(None, (held.lapsed(each, now) for each in (grant, *self._rests_on))), None)

    def connected(self, to: str, grant: str) -> None:
        self._session.record(e.Connected(self._clean(to), grant))

    def refused(self, what: str, why: str, grant: str | None) -> str:
        what = self._clean(what)
        words = e.Refused(what, why).words
        if grant and self._can_ask:
            words += f' To request it, call `ask` with grant "{grant}".'
        if (what, why) not in self._told and len(self._told) < MAX_REFUSALS:
            self._told[what, why] = words
            self._session.record(e.Refused(what, why))
        return words

    def news(self) -> list[str]:
        """The refusals since this was last asked. Most programs hide a proxy's own words."""
        told, self._told = self._told, {}
        return list(told.values())

    def _clean(self, text: str) -> str:
        return one_line(self._session.authority.secrets.redact.text(text), 300)


class Authority:
    def __init__(self, session: Session) -> None:
        self._session, self._submitted = session, session.contract
        self.secrets = Secrets(session)
        self.can_ask = lists(session.contract.role.verbs, "ask")
        self.warden = Warden(session, can_ask=self.can_ask)
        self._leased: set[str] = set()

    async def admit(self) -> e.Step | None:
        """Takes out the leases that the contract gives. A step if the task cannot start without a person."""
        session, role = self._session, self._submitted.role
        used = servers.named(role.verbs, known).values() if (known := self._submitted.servers) else ()
        needed = dict.fromkeys((*leases.secrets_of(role), *(name for server in used for name in server.all_secrets)))
        if attended := [name for name in needed if f"secret:{name}" not in role.unattended]:
            if not (answer := session.answer("privileged")):
                uses = {name: str(secrets.described(session.services.config, name)) for name in attended}
                reason = f"This task would use real credentials: {', '.join(attended)}."
                return session.request("privileged", "privileged", reason, secrets=uses)
            if not answer.approved:
                return e.Ended(
                    "denied", f"{answer.by} rejected the use of {', '.join(attended)}. {answer.text}".strip()
                )
        self.lease(leases.of_contract(self._submitted))
        self.refresh()
        await self.secrets.recall_key()
        # Those that were revoked too: their values may still turn up in output.
        approved = (grant.partition(":") for grant in session.view(Leases).ever_approved)
        for name in (*needed, *(what for kind, _, what in approved if kind == "secret")):
            try:
                await self.secrets.value(name)
            except Problem as problem:
                return session.ask_to_try_again("secret", str(problem)) or e.Ended("denied", str(problem))
        return None

    def lease(self, grants: Iterable[str]) -> None:
        """Each session leases its grants anew. What was revoked, here or above, stays revoked."""
        session = self._session
        if fresh := tuple(grant for grant in dict.fromkeys(grants) if grant not in self._leased):
            until = session.store.db.now() + session.services.config.lease_hours * 3600
            session.record(*self._revoked_above(), e.Leased(fresh, until))
            self._leased.update(fresh)

    def refresh(self) -> None:
        """Brings the session's write scope into line with what people have granted."""
        session, role = self._session, self._submitted.role
        if session.view(Leases).ever_approved:
            session.journal.refresh()
            wider = msgspec.structs.replace(role, write=(*role.write, *self.granted("write")))
            session.contract = msgspec.structs.replace(self._submitted, role=wider)

    def granted(self, kind: str) -> tuple[str, ...]:
        return self._session.view(Leases).granted(kind, self._session.store.db.now())

    @property
    def hosts(self) -> tuple[str, ...]:
        return (*self._submitted.role.hosts, *leases.forwarded(self._submitted), *self.granted("host"))

    @property
    def registries(self) -> dict[str, Registry]:
        return self._submitted.registries | self._session.view(Leases).registries

    def briefing(self) -> list[str]:
        """What a model needs to know of all this, as lines of its reach."""
        settings, config = self._submitted.settings, self._session.services.config
        lines = [f"Granted since: {kind}:{what}" for kind in leases.ASKABLE for what in self.granted(kind)]
        lines += [f"Port {port} of localhost leads to the user's machine" for port in settings.ports]
        lines += [f"Dependencies were installed by `{settings.setup}`"] if settings.setup else []
        for name in self._submitted.role.secrets:
            lines += [config.secrets[name].briefing(name)] if name in config.secrets else []
        return lines

    async def agent_box(self) -> OpenBox:
        names = dict.fromkeys((*self._submitted.role.secrets, *self.granted("secret")))
        outfit = Outfit(self.warden, self.registries, self.hosts, await self._gateways(names))
        prepared = await self.set_up(self._submitted.base)
        return await self._open(self._session.contract, self._session.task.tree, outfit, prepared)

    async def check_box(self, tree: str, *, whole: bool) -> OpenBox:
        """Checks run the agent's code. So they get no secret, and no host while they can read what it may not."""
        session = self._session
        hidden = whole and self.hosts and session.objects.unreadable(tree, session.contract.scope, "")
        outfit = Outfit(Warden(session), self.registries, leases.forwarded(self._submitted) if hidden else self.hosts)
        prepared = await self.set_up(tree if tree == self._submitted.base else session.task.tree)
        box = await self._open(session.contract, tree, outfit, prepared, checks=True, whole=whole)
        return await self._recorded(box, "checks")

    async def outfit(self, hosts: Sequence[str], names: Sequence[str], warden: Warden | None = None) -> Outfit:
        """For a box apart from the agent's. A secret with a `url` gets a gateway; one without is a real variable."""
        config = self._session.services.config
        self.lease(leases.named(hosts, names))
        warden = warden or Warden(self._session, rests_on=leases.named((), names))
        if why := next(filter(None, map(warden.lapsed, leases.named((), names))), None):
            raise Problem(f"This cannot run, because {why}.")
        credentials = {
            name: await self.secrets.value(name) for name in names if not secrets.described(config, name).url
        }
        return Outfit(warden, self.registries, tuple(hosts), await self._gateways(names), credentials)

    async def side_box(
        self,
        hosts: Sequence[str] = (),
        names: Sequence[str] = (),
        *,
        tree: str | None = None,
        mounts: Sequence[str] = (),
        blind: bool = False,
        warden: Warden | None = None,
    ) -> OpenBox:
        """A box apart from the agent's, with these hosts and the secrets of these names. The caller closes it.

        It has a private copy of `tree`, by default the files as they were submitted, and nothing done in it is kept.
        A `blind` one sees nothing of the project.
        """
        session, outfit = self._session, await self.outfit(hosts, names, warden)
        settings = msgspec.structs.replace(self._submitted.settings, mounts=(*self._submitted.settings.mounts, *mounts))
        role = msgspec.structs.replace(session.contract.role, read=(), write=()) if blind else session.contract.role
        contract = msgspec.structs.replace(session.contract, role=role, settings=settings)
        prepared = None if blind else await self.set_up(self._submitted.base if tree else contract.snapshot.tree)
        box = await self._open(contract, tree or contract.snapshot.tree, outfit, prepared)
        return await self._recorded(box, "a verb")

    async def set_up(self, tree: str) -> Prepared | None:
        session, warden = self._session, Warden(self._session)

        def report(on: str, ran: commands.Ran) -> str:
            output = self.secrets.redact(ran.output) + "".join(f"\n{line}" for line in warden.news()).encode()
            command = session.contract.settings.setup or ""
            session.record(e.SetUp(command, on, ran.exit_code, round(ran.seconds, 3), session.put(output)))
            return output.decode(errors="replace")

        return await set_up(session.services.places, session.contract, tree, warden, report)

    async def _open(
        self, contract: Contract, tree: str, outfit: Outfit, prepared: Prepared | None, **how: bool
    ) -> OpenBox:
        return await OpenBox.open(
            self._session.services.places, contract, tree, outfit=outfit, prepared=prepared, **how
        )

    async def _recorded(self, box: OpenBox, purpose: str) -> OpenBox:
        try:
            self._session.record(msgspec.structs.replace(box.event(), purpose=purpose))
        except Exception:
            await box.close()
            raise
        return box

    async def _gateways(self, names: Iterable[str]) -> tuple[Gateway, ...]:
        config = self._session.services.config
        if not (served := [name for name in names if secrets.described(config, name).url]):
            return ()
        return tuple([Gateway(name, config.secrets[name], await self.secrets.value(name)) for name in served])

    def _revoked_above(self) -> list[e.Revoked]:
        store, task, found = self._session.store, self._session.task, []
        while task.parent and not self._session.view(Leases).standing:
            task = store.get(task.parent)
            rows = store.db.run("revocations", task=task.id)
            found += [msgspec.json.decode(packing.unpack(body), type=e.Revoked) for (body,) in rows]
        return found
