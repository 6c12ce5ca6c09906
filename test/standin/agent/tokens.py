"""Executors' tokens. They are signed as Mesos's are, but are no JWTs."""

import hashlib
import hmac
from pathlib import Path

from ..web import Refusal, Request
from .settings import AgentFlags


def make(flags: AgentFlags, container_id: str) -> str:
    key = Path(flags.jwt_secret_key).read_bytes()
    return f"{container_id}.{hmac.new(key, container_id.encode(), hashlib.sha256).hexdigest()}"


def container_of_caller(flags: AgentFlags, request: Request) -> str | None:
    """None if the agent takes any caller for any executor."""
    if not flags.authenticate_http_executors:
        return None
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    container_id = token.partition(".")[0]
    if token != make(flags, container_id):
        raise Refusal(401, "401 Unauthorized.")
    return container_id
