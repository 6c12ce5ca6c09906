"""Small helpers for the Mesos messages that master and agent both handle."""

import base64
import uuid
from typing import Any

Json = dict[str, Any]

VERSION = "1.12.0"
AGENT_CAPABILITIES = [
    "MULTI_ROLE", "HIERARCHICAL_ROLE", "RESERVATION_REFINEMENT", "RESOURCE_PROVIDER",
    "RESIZE_VOLUME", "AGENT_OPERATION_FEEDBACK", "AGENT_DRAINING", "TASK_RESOURCE_LIMITS",
]
# TASK_UNREACHABLE and TASK_UNKNOWN are not among them: such a task may come back.
TERMINAL_STATES = {
    "TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_ERROR", "TASK_LOST", "TASK_DROPPED",
    "TASK_GONE", "TASK_GONE_BY_OPERATOR",
}


def wrap(value: str) -> Json:
    return {"value": value}


def unwrap(message: Json, field: str) -> str:
    """The id in a field, or "" if the field is absent."""
    return str(message.get(field, {}).get("value", ""))


def pick(message: Json, *fields: str) -> Json:
    return {field: message[field] for field in fields if field in message}


def compact(**fields: object) -> Json:
    """A message without its unset fields and empty lists, which Mesos leaves out."""
    return {name: value for name, value in fields.items() if value is not None and value != []}


def tagged(kind: str, **body: object) -> Json:
    """An event or response, whose body lies in a field named after its type."""
    return {"type": kind, kind.lower(): body} if body else {"type": kind}


def time_info(seconds: float) -> Json:
    return {"nanoseconds": int(seconds * 1e9)}


def new_uuid() -> str:
    return base64.b64encode(uuid.uuid4().bytes).decode()


def is_uuid(text: str) -> bool:
    raw = base64.b64decode(text)
    return len(raw) == 16 and 1 <= raw[6] >> 4 <= 5


def has_capability(framework_info: Json, capability: str) -> bool:
    return {"type": capability} in framework_info.get("capabilities", [])


def state_for(framework_info: Json, state: str) -> str:
    """Frameworks that are not partition-aware know all the newer states as TASK_LOST."""
    return state if has_capability(framework_info, "PARTITION_AWARE") else "TASK_LOST"


def new_task(task_info: Json, framework_id: str) -> Json:
    """The Task message by which a launched TaskInfo is remembered."""
    return {
        **pick(task_info, "name", "task_id", "agent_id", "resources", "limits", "labels",
               "discovery", "kill_policy", "container", "health_check"),
        **pick(task_info.get("executor", {}), "executor_id"),
        "framework_id": wrap(framework_id),
        "state": "TASK_STAGING",
    }


def is_live(task: Json) -> bool:
    return task["state"] not in TERMINAL_STATES


def record_status(task: Json, status: Json) -> None:
    """Adds to a task's history, which keeps the last of a run of equal states and no data."""
    history = task.setdefault("statuses", [])
    if history and history[-1]["state"] == status["state"]:
        history.pop()
    history.append({field: value for field, value in status.items() if field != "data"})
