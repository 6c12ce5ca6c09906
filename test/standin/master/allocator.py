"""Makes offers by dominant resource fairness, and takes them back."""

from collections.abc import Callable
from functools import partial

from ..messages import Json, compact, has_capability, pick, wrap
from ..resources import Resources
from .model import Agent, Filter, Framework, Master, Offer

_DEFAULT_REFUSE_SECONDS = 5.0
_LONGEST_REFUSE_SECONDS = 365 * 86400.0


def allocate_later(master: Master) -> None:
    """Freed resources wait for the next allocation interval. An idle master has no timer."""
    def tick() -> None:
        master.allocation_due = False
        allocate(master)

    if not master.allocation_due:
        master.allocation_due = True
        master.clock.at_next_tick(master.flags.allocation_interval, tick)


def allocate(master: Master) -> None:
    wanting = [(framework, role) for framework in master.frameworks.values() if framework.connected
               for role in framework.roles if role not in framework.suppressed]
    made: list[Offer] = []
    for agent in master.agents.values():
        if wanting and agent.link.is_open and not agent.deactivated:
            made += _offer_agent(master, agent, wanting)
    for framework in dict.fromkeys(offer.framework for offer in made):
        framework.send("OFFERS", offers=[to_json(offer) for offer in made
                                         if offer.framework is framework])


def _offer_agent(master: Master, agent: Agent, wanting: list[tuple[Framework, str]]) -> list[Offer]:
    """Hands out reservations in a first round and the rest in a second."""
    free = Resources.of(agent.info) - (agent.used() + master.offered(agent)).allocated(None)
    if Resources.of(agent.info).scalar("gpus"):
        wanting = [each for each in wanting if has_capability(each[0].info, "GPU_RESOURCES")]
    made: dict[tuple[Framework, str], Offer] = {}
    for unreserved_too in (False, True):
        for framework, role in _fairest_first(master, wanting) if free else []:
            lot = free.where(lambda key: f"{role}/".startswith(f"{key.role}/")
                             if key.reservations else unreserved_too)
            if lot.scalar("cpus") < 0.01 and lot.scalar("mem") < 32:
                continue
            if any((each.role, each.agent_id) == (role, agent.id) and lot in each.resources
                   for each in framework.filters):
                continue
            if (framework, role) not in made:
                made[framework, role] = _new_offer(master, framework, agent, role)
            offer = made[framework, role]
            # Mesos promises no order, and puts the ports first.
            offer.resources = (lot.where(lambda key: not key.is_scalar and not key.reservations)
                               .allocated(role) + offer.resources + lot.allocated(role))
            master.allocations.update((role, framework.id))
            free -= lot
    return list(made.values())


def _fairest_first(master: Master,
                   wanting: list[tuple[Framework, str]]) -> list[tuple[Framework, str]]:
    if len(wanting) == 1:
        return wanting
    capacity = Resources.of(*(agent.info for agent in master.agents.values()))
    held = {framework: Resources.total(agent.used(framework.id) for agent in master.agents.values())
            + master.offered(framework) for framework in master.frameworks.values()}

    def share(resources: Resources, role: str) -> float:
        in_role = resources.where(lambda key: key.allocated_to == role)
        return max((in_role.scalar(key.name) / capacity.scalar(key.name)
                    for key in capacity.keys() if key.is_scalar), default=0.0)

    def rank(candidate: tuple[Framework, str]) -> tuple[float, int, str, float, int]:
        framework, role = candidate
        return (share(Resources.total(held.values()), role), master.allocations[role], role,
                share(held[framework], role), master.allocations[framework.id])

    return sorted(wanting, key=rank)


def _new_offer(master: Master, framework: Framework, agent: Agent, role: str) -> Offer:
    offer = Offer(next(master.offer_ids), framework, agent, role, Resources())
    master.offers[offer.id] = offer
    if master.flags.offer_timeout:
        master.clock.after(master.flags.offer_timeout,
                           partial(withdraw, master, lambda each: each is offer))
    return offer


def to_json(offer: Offer) -> Json:
    agent, framework = offer.agent, offer.framework
    multi_role = has_capability(framework.info, "MULTI_ROLE")
    refined = has_capability(framework.info, "RESERVATION_REFINEMENT")
    return compact(
        id=wrap(offer.id),
        framework_id=wrap(framework.id),
        agent_id=wrap(agent.id),
        url={"scheme": "http", "address": {"ip": agent.ip, **pick(agent.info, "hostname", "port")},
             "path": "/slave(1)"},
        resources=offer.resources.allocated(offer.role if multi_role else None)
        .to_json("refined" if refined else "legacy"),
        executor_ids=[wrap(key[1]) for key in agent.executors if key[0] == framework.id],
        allocation_info={"role": offer.role} if multi_role else None,
        **pick(agent.info, "hostname", "attributes"),
    )


def withdraw(master: Master, chosen: Callable[[Offer], bool], rescind: bool = True) -> None:
    for offer in [offer for offer in master.offers.values() if chosen(offer)]:
        del master.offers[offer.id]
        if rescind:
            offer.framework.send("RESCIND", offer_id=wrap(offer.id))
    allocate_later(master)


def refuse(master: Master, offer: Offer, resources: Resources, call: Json) -> None:
    """Applies the `filters` of an ACCEPT or DECLINE to what it left unused."""
    seconds = float(call.get("filters", {}).get("refuse_seconds", _DEFAULT_REFUSE_SECONDS))
    if seconds == 0 or not resources:
        return
    if seconds < 0:
        seconds = _DEFAULT_REFUSE_SECONDS
    framework = offer.framework
    added = Filter(offer.role, offer.agent.id, resources.allocated(None))
    framework.filters.append(added)

    def expire() -> None:
        framework.filters = [each for each in framework.filters if each is not added]
        allocate_later(master)

    master.clock.after(
        min(max(seconds, master.flags.allocation_interval), _LONGEST_REFUSE_SECONDS), expire)


def revive(framework: Framework, roles: set[str]) -> None:
    framework.suppressed -= roles
    framework.filters = [each for each in framework.filters if each.role not in roles]
