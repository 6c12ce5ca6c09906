"""The master's state in the shapes of the v1 operator API."""

from ..flags import show
from ..messages import AGENT_CAPABILITIES, VERSION, Json, compact, time_info, wrap
from ..resources import Resources
from . import allocator
from .model import Agent, Framework, Master


def _time(seconds: float | None) -> Json | None:
    return time_info(seconds) if seconds else None


def _all_frameworks(master: Master) -> list[Framework]:
    return [*master.frameworks.values(), *master.removed_frameworks.values()]


def agent(master: Master, agent: Agent) -> Json:
    return compact(
        agent_info=agent.info,
        active=agent.link.is_open and not agent.deactivated,
        deactivated=agent.deactivated,
        drain_info={"state": "DRAINING" if agent.tasks else "DRAINED",
                    "config": {"mark_gone": False}} if agent.draining else None,
        version=VERSION,
        pid=agent.pid,
        registered_time=_time(agent.registered_at),
        reregistered_time=_time(agent.reregistered_at),
        total_resources=Resources.of(agent.info).to_json("endpoint"),
        allocated_resources=agent.used().to_json("endpoint"),
        offered_resources=master.offered(agent).to_json("endpoint"),
        capabilities=[{"type": name} for name in AGENT_CAPABILITIES],
    )


def framework_state(framework: Framework) -> Json:
    return compact(
        framework_info=framework.info,
        active=framework.connected,
        connected=framework.connected,
        recovered=framework.stream is None,
        registered_time=_time(framework.registered_at),
        reregistered_time=_time(framework.reregistered_at),
        unregistered_time=_time(framework.removed_at),
    )


def get_agents(master: Master) -> Json:
    listed = [agent(master, each) | {"agent_info": each.info | {"checkpoint": True}}
              for each in master.agents.values()]
    return {"agents": listed, "recovered_agents": list(master.awaited_agents.values())}


def get_frameworks(master: Master) -> Json:
    def describe(framework: Framework) -> Json:
        return framework_state(framework) | compact(
            offers=[allocator.to_json(offer) for offer in master.offers.values()
                    if offer.framework is framework],
            offer_constraints={},
            allocated_resources=[resource for each in master.agents.values()
                                 for resource in each.used(framework.id).to_json("endpoint")],
            offered_resources=master.offered(framework).to_json("endpoint"))

    return {"frameworks": [describe(each) for each in master.frameworks.values()],
            "completed_frameworks": [describe(each) for each in master.removed_frameworks.values()]}


def get_executors(master: Master) -> Json:
    return {"executors": [{"executor_info": executor, "agent_id": wrap(each.id)}
                          for each in master.agents.values()
                          for executor in each.executors.values()]}


def get_tasks(master: Master) -> Json:
    frameworks = _all_frameworks(master)
    return {
        "tasks": [task for each in master.agents.values() for task in each.tasks.values()],
        "unreachable_tasks": [task for each in frameworks
                              for task in each.unreachable_tasks.values()],
        "completed_tasks": [task for each in frameworks for task in each.completed_tasks],
    }


def get_state(master: Master) -> Json:
    return {view.__name__: view(master)
            for view in (get_tasks, get_executors, get_frameworks, get_agents)}


def get_master(master: Master) -> Json:
    return {"master_info": master.info, "start_time": master.started_at,
            "elected_time": master.started_at}


def get_maintenance_schedule(master: Master) -> Json:
    return {"schedule": master.maintenance_schedule}


def get_flags(master: Master) -> Json:
    return {"flags": [{"name": name, "value": value} for name, value in show(master.flags).items()]}


def get_version(master: Master) -> Json:
    return {"version_info": {"version": master.info["version"]}}
