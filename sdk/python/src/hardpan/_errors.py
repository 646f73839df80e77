"""The exceptions, and how the server's errors become those."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ._results import ExecResult


class HardpanError(Exception):
    """hardpan refused something, or failed. `str()` gives the cause, the rule and the hint."""

    def __init__(
        self,
        message: str,
        *,
        kind: str = "refused",
        hint: str = "",
        rule: str | None = None,
        origin: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        """The cause alone."""
        self.kind = kind
        """The protocol's word for this sort of error."""
        self.hint = hint
        """What to do next."""
        self.rule = rule
        """The key of the rule that denied it, if one did."""
        self.origin = origin
        """Where that rule was written, or the line of an envelope that is at fault."""

    def __str__(self) -> str:
        parts = {"rule": self.rule, "from": self.origin, "next": self.hint}
        return self.message + "".join(f"\n  {key}: {text}" for key, text in parts.items() if text)


class DeniedError(HardpanError):
    """A rule forbids it, or the kill switch does."""


class BusyError(HardpanError):
    """The stage is in use. The same request can succeed later."""


class UntrustedError(HardpanError):
    """The workspace's `hardpan.toml` grants something that `hardpan trust` has not approved."""


class NotRunningError(HardpanError):
    """The sandbox has ended, or never began. Its stage is still there."""

    result: ExecResult | None = None
    """What a command had printed, if the sandbox ended under one."""


class ConflictError(HardpanError):
    """Going on would have overwritten newer work."""

    conflicts: Mapping[str, str] = MappingProxyType({})
    """After an adoption, each path that is in conflict, with the reason."""


class CommandTimeoutError(HardpanError, TimeoutError):
    """A command reached its own `timeout`, and was killed with its children."""

    result: ExecResult
    """What it had printed."""


_BY_KIND: dict[str, type[HardpanError]] = {
    "denied": DeniedError,
    "busy": BusyError,
    "untrusted": UntrustedError,
    "no_run": NotRunningError,
    "conflict": ConflictError,
}


def exception_for(error: Mapping[str, Any], params: Mapping[str, Any]) -> Exception:
    """The exception for the `error` that a request with these `params` was answered with."""
    data = error["data"]
    if data["errno"] is not None:
        return _os_error(data, params)
    if data["kind"] == "invalid":
        return ValueError(error["message"])
    return _BY_KIND.get(data["kind"], HardpanError)(
        error["message"],
        kind=data["kind"],
        hint=data["hint"],
        rule=data["rule"],
        origin=data["origin"],
    )


def _os_error(data: Mapping[str, Any], params: Mapping[str, Any]) -> OSError:
    """As with `subprocess`, the filename of a command's error is its program or its folder."""
    is_program = data["kind"] in ("not_found", "not_executable")
    filename = params["command"][0] if is_program else params.get("path", params.get("cwd"))
    # `OSError` picks its own subclass by the number.
    error = OSError(data["errno"], os.strerror(data["errno"]), filename, None, params.get("to"))
    error.add_note(f"next: {data['hint']}")
    return error


def server_ended() -> NotRunningError:
    hint = "its writes are in its stage; start it again under the same name"
    return NotRunningError(
        "the sandbox is closed, or its hardpan has ended", kind="no_run", hint=hint
    )
