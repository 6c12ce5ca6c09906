"""The older JSON shapes that the /state endpoints of master and agent share."""

from .messages import Json, compact, pick, unwrap
from .resources import Resources


def attributes(agent_info: Json) -> Json:
    def show(attribute: Json) -> object:
        if "ranges" in attribute:
            return Resources.of({"resources": [attribute]}).summary()[attribute["name"]]
        return attribute[attribute["type"].lower()]["value"]

    return {attribute["name"]: show(attribute) for attribute in agent_info.get("attributes", [])}


def role(message: Json) -> str | None:
    """The role that a task's or executor's resources are allocated to."""
    return next((key.allocated_to for key in Resources.of(message).keys()), None)


def task(message: Json) -> Json:
    return compact(
        id=unwrap(message, "task_id"),
        framework_id=unwrap(message, "framework_id"),
        executor_id=unwrap(message, "executor_id"),
        slave_id=unwrap(message, "agent_id"),
        resources=Resources.of(message).summary(),
        limits={name: limit["value"] for name, limit in message.get("limits", {}).items()} or None,
        role=role(message),
        labels=message.get("labels", {}).get("labels"),
        **pick(message, "name", "state", "discovery"),
    ) | {"statuses": [pick(status, "state", "timestamp", "container_status", "healthy")
                      for status in message.get("statuses", [])]}
