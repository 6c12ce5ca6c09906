"""The operator's calls that prepare for taking agents down."""

from ..messages import Json, unwrap
from ..web import Refusal
from . import allocator
from .model import Agent, Master


def _agent_of(master: Master, call: Json) -> Agent:
    if not (agent := master.agents.get(unwrap(call, "agent_id"))):
        raise Refusal(400, "Unknown agent")
    return agent


def update_maintenance_schedule(master: Master, call: Json) -> None:
    master.maintenance_schedule = call["schedule"]


def deactivate_agent(master: Master, call: Json) -> None:
    agent = _agent_of(master, call)
    agent.deactivated = True
    allocator.withdraw(master, lambda offer: offer.agent is agent)


def drain_agent(master: Master, call: Json) -> None:
    deactivate_agent(master, call)
    agent = _agent_of(master, call)
    agent.draining = True
    agent.link.send({"type": "drain"})


def reactivate_agent(master: Master, call: Json) -> None:
    agent = _agent_of(master, call)
    if not agent.deactivated:
        raise Refusal(400, "Agent is not deactivated")
    if agent.draining and agent.tasks:
        raise Refusal(400, "Agent is still in the DRAINING state")
    agent.deactivated = agent.draining = False
    allocator.allocate_later(master)


CALLS = {call.__name__.upper(): call for call in (
    update_maintenance_schedule, deactivate_agent, drain_agent, reactivate_agent)}
