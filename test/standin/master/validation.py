"""The master's checks of frameworks, offers and tasks, in Mesos's order and wording."""

import itertools
import json
import re

from ..messages import Json, has_capability, pick, unwrap
from ..resources import Resources, describe
from .model import Agent, Framework, Master, MasterFlags, roles_of


class Invalid(Exception):
    pass


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise Invalid(complaint)


def _check_role(role: str, context: str = "") -> None:
    _require(role, f"{context}Role names cannot be the empty string")
    for part in role.split("/") if role != "*" else []:
        _require(part, f"{context}Role '{role}' has a slash at an end, or two adjacent ones")
        _require(part not in (".", "..", "*"),
                 f"{context}Role '{role}' cannot include '{part}' as a component")
        invalid = f"{context}Role component '{part}' is invalid because it"
        _require(not part.startswith("-"), f"{invalid} starts with a dash")
        _require(not re.search(r"[\t-\r \x7f]", part),
                 f"{invalid} contains backspace or whitespace")


def check_framework(subscription: Json) -> None:
    info = subscription["framework_info"]
    roles = roles_of(info)
    if has_capability(info, "MULTI_ROLE"):
        _require("role" not in info,
                 "'FrameworkInfo.role' must not be set when the framework is MULTI_ROLE capable")
        _require(len(set(roles)) == len(roles), "'FrameworkInfo.roles' contains duplicate items")
        context = "'FrameworkInfo.roles' contains invalid role: "
    else:
        _require("roles" not in info, "'FrameworkInfo.roles' must not be set when the framework "
                                      "is not MULTI_ROLE capable")
        context = "'FrameworkInfo.role' is not a valid role: "
    for role in roles:
        _check_role(role, context)
    if unwrap(info, "id"):
        _check_id(unwrap(info, "id"))
    timeout = float(info["failover_timeout"])
    _require(abs(timeout) * 1e9 < 2**63, f"The framework failover_timeout ({timeout:g}) is invalid")
    foreign = ", ".join(sorted(set(subscription.get("suppressed_roles", [])) - set(roles)))
    _require(not foreign, f"Suppressed roles {{ {foreign} }} are not contained in the set of roles")


def check_framework_is_allowed(flags: MasterFlags, info: Json) -> None:
    unlisted = sorted(set(roles_of(info)) - {"*", *flags.roles.split(",")})
    _require(not flags.roles or not unlisted,
             f"Roles {{ {', '.join(unlisted)} }} are not present in the master's --roles")
    _require(flags.root_submissions or info["user"] != "root",
             "User 'root' is not allowed to run frameworks without --root_submissions set")


def check_framework_update(old: Json, new: Json) -> None:
    _require(old.get("principal") == new.get("principal"),
             "Changing framework's principal is not allowed.")
    for field in ("user", "checkpoint"):
        _require(old[field] == new[field], f"Updating 'FrameworkInfo.{field}' is unsupported")


def check_offers(master: Master, framework: Framework, offer_ids: list[str]) -> None:
    _require(offer_ids, "No offers specified")
    for offer_id in offer_ids:
        _require(offer_ids.count(offer_id) == 1, f"Duplicate offer {offer_id} in offer list")
    for offer_id in offer_ids:
        _require(offer_id in master.offers, f"Offer {offer_id} is no longer valid")
    first = master.offers[offer_ids[0]]
    for offer in (master.offers[offer_id] for offer_id in offer_ids):
        _require(offer.framework is framework,
                 f"Offer {offer.id} has invalid framework {offer.framework.id} "
                 f"while framework {framework.id} is expected")
        _require(offer.role == first.role,
                 f"Aggregated offers must be allocated to the same role. Offer {offer.id} "
                 f"uses role '{offer.role} but another is using role '{first.role}")
        _require(offer.agent is first.agent,
                 f"Aggregated offers must belong to one single agent. Offer {offer.id} "
                 f"uses agent {offer.agent.id} and agent {first.agent.id}")


def check_resource(resource: Json) -> None:
    context = f"Resource '{describe(resource)}' is invalid: "
    kind = resource["type"].lower()
    _require(resource["name"], f"{context}Empty resource name")
    _require(kind in ("scalar", "ranges"), f"{context}Unsupported resource type")
    _require(list(pick(resource, "scalar", "ranges", "set")) == [kind],
             f"{context}Invalid {kind} resource")
    value = float(resource.get("scalar", {}).get("value", 0))
    _require(value == 0 or value >= 0.0005, f"{context}Invalid scalar resource: value <= 0")
    ranges = [(each["begin"], each["end"]) for each in resource.get("ranges", {}).get("range", [])]
    _require(all(begin <= end for begin, end in ranges),
             f"{context}Invalid ranges resource: begin > end")
    _require(not any(begin <= later[0] <= end
                     for (begin, end), later in itertools.combinations(ranges, 2)),
             f"{context}Invalid ranges resource: overlapping ranges")
    _require(not pick(resource, "disk", "revocable", "shared", "provider_id", "reservation"),
             f"{context}no agent of the stand-in has such a resource")
    _check_role(resource.get("role", "*"), context)
    for reservation in resource.get("reservations", []):
        for field in ("type", "role"):
            _require(field in reservation, f"{context}Invalid reservation: "
                                           f"'Resource.ReservationInfo.{field}' field must be set.")
        role = reservation["role"]
        _require(role != "*", f'{context}Invalid reservation: role "*" cannot be reserved')
        _require(resource.get("role", role) == role,
                 f"{context}Invalid resource format: 'Resource.role' field with "
                 f"'{resource.get('role')}' does not match the role '{role}' "
                 "in 'Resource.reservations'")


def _check_id(text: str) -> None:
    _require(text, "ID must not be empty")
    _require(len(text.encode(errors="replace")) <= 255,
             "ID must not be greater than 255 characters")
    _require(text not in (".", ".."), f"'{text}' is disallowed")
    _require(not re.search(r"[\x00-\x1f\x7f/\\]", text), f"'{text}' contains invalid characters")


def _check_command(message: Json, owner: str) -> None:
    for variable in message.get("command", {}).get("environment", {}).get("variables", []):
        _require(variable["type"] == "VALUE" and "value" in variable,
                 f"{owner}'s `CommandInfo` is invalid: Environment variable "
                 f"'{variable['name']}' of type 'VALUE' must have a value set")


def _check_limits(task: Json) -> None:
    limits, requests = task.get("limits", {}), Resources.of(task)
    _require(set(limits) <= {"cpus", "mem"},
             "Only cpus and mem may be included in a task's resource limits")
    for name, word in (("cpus", "CPU"), ("mem", "memory")):
        if name in limits:
            _require(requests.scalar(name), f"When a {word} limit is specified, "
                                            f"a {word} request must also be specified")
            _require(float(limits[name]["value"]) >= requests.scalar(name),
                     f"The {word.lower()} limit must be greater than or equal to "
                     f"the {word.lower()} request")


def _identity(executor: Json) -> tuple[object, ...]:
    """What must stay the same under a running id. Unset text equals empty text."""
    command = executor.get("command", {})
    uris = [(uri["value"], uri.get("executable", False), uri["extract"], uri.get("output_file", ""))
            for uri in command.get("uris", [])]
    variables = [(variable["name"], variable.get("value"))
                 for variable in command.get("environment", {}).get("variables", [])]
    return (
        pick(executor, "type", "container", "discovery"), Resources.of(executor),
        [executor.get(field, "") for field in ("data", "name", "source")],
        [command.get(field, "") for field in ("value", "user", "shell", "arguments")],
        sorted(uris), sorted(variables),
    )


def _check_executor(executor: Json, framework: Framework, running: Json | None) -> None:
    _require(executor.get("type", "CUSTOM") == "CUSTOM", "'ExecutorInfo.type' must be 'CUSTOM'")
    _require("command" in executor, "'ExecutorInfo.command' must be set for 'CUSTOM' executor")
    _check_id(unwrap(executor, "executor_id"))
    _require(executor.get("shutdown_grace_period", {}).get("nanoseconds", 0) >= 0,
             "ExecutorInfo's 'shutdown_grace_period' must be non-negative")
    _check_command(executor, "Executor")
    _require(unwrap(executor, "framework_id") == framework.id,
             f"ExecutorInfo has an invalid FrameworkID (Actual: {unwrap(executor, 'framework_id')} "
             f"vs Expected: {framework.id})")
    if running and _identity(running) != _identity(executor):
        raise Invalid("ExecutorInfo is not compatible with existing ExecutorInfo with same "
                      f"ExecutorID.\nExisting ExecutorInfo:\n{json.dumps(running)}\n"
                      f"Task's ExecutorInfo:\n{json.dumps(executor)}\n")


def check_task(master: Master, framework: Framework, agent: Agent, task: Json,
               offered: Resources) -> Resources:
    """Returns what the task takes from the offer, with its executor if that is new."""
    task_id = unwrap(task, "task_id")
    _check_id(task_id)
    _require(not master.find_task(framework, task_id), f"Task has duplicate ID: {task_id}")
    _require(unwrap(task, "agent_id") == agent.id,
             f"Task uses invalid agent {unwrap(task, 'agent_id')} "
             f"while agent {agent.id} is expected")
    _require(task.get("kill_policy", {}).get("grace_period", {}).get("nanoseconds", 0) >= 0,
             "Task's 'kill_policy.grace_period' must be non-negative")
    _require("resources" in task, "Task uses no resources")
    _check_command(task, "Task")
    _require(Resources.of(task).scalar("gpus") % 1 == 0,
             "Task uses invalid resources: Invalid 'gpus' resource: "
             "The 'gpus' resource must be an unsigned integer")
    _check_limits(task)
    _require(("executor" in task) != ("command" in task),
             "Task should have at least one (but not both) of CommandInfo or ExecutorInfo present")
    needed = Resources.of(task)
    if executor := task.get("executor"):
        running = agent.executors.get((framework.id, unwrap(executor, "executor_id")))
        _check_executor(executor, framework, running)
        if not running:
            needed += Resources.of(executor)
    _require(needed in offered, f"Total resources {needed} required by task and its executor "
                                f"is more than available {offered}")
    return needed
