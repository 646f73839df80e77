"""The keyword arguments that several methods take."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from ._results import Checkpoint

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath] | None
"""One path, or several, or `None` for all. An empty list is an error."""
CheckpointName: TypeAlias = Checkpoint | int | str
"""A checkpoint, or its number, or its label."""


class Options(TypedDict, total=False):
    """What a sandbox adds to the envelope. These are the flags of `hardpan start`."""

    read: Sequence[StrPath]
    """Paths to show, read-only."""
    stage: Sequence[StrPath]
    """Further folders to show, with their writes staged."""
    write: Sequence[StrPath]
    """Paths to show, with their writes live at once."""
    hide: Sequence[StrPath]
    """Paths and globs that fail to open."""
    allow: Sequence[str]
    """Hosts that it may reach, each as `HOST[:PORT]`."""
    secrets: Sequence[str]
    """Variables of this process that it gets stand-ins for, each as `NAME[@HOST[:PORT]]`."""
    publish: Sequence[int]
    """Its ports to make reachable on the host's loopback."""
    profiles: Sequence[str]
    """Profiles to add, such as `claude`."""
    env: Mapping[str, str | None]
    """Variables to set. One that is `None` is passed on from this process."""
    envelope: StrPath
    """A file to take grants from, in place of the workspace's `hardpan.toml`."""
    floor: Literal["namespaces", "landlock"]
    staging: Literal["overlay", "copy"]
    timeout: float
    """How many seconds the whole sandbox may last."""
    idle_timeout: float
    """How many seconds it stays up while no command is running."""
    ask: float
    """How many seconds a connection to an unlisted host waits for `allow`."""
    sync: bool
    """Whether to adopt its changes as it goes."""
    frozen: bool
    """Whether to keep live edits out."""
    tools: bool
    """Whether `hardpan call` and `hardpan mcp` inside it reach the envelope's tools."""


class CommandOptions(TypedDict, total=False):
    """How a command starts."""

    cwd: StrPath | None
    """The folder to start in, if not the sandbox's."""
    env: Mapping[str, str] | None
    """Variables to set, over the sandbox's."""
    timeout: float | None
    """How many seconds it may take. Then it is killed, with its children."""
    max_output: int
    """How many bytes of its output, and of its errors, are kept. By default 16 MiB."""


class DiffOptions(TypedDict, total=False):
    """What a diff compares. By default it is the stage with the live files."""

    at: CheckpointName | None
    """Take the stage as it was at this checkpoint."""
    since: CheckpointName | None
    """Show what has changed since this checkpoint."""
    against: str | None
    """Show how the stage differs from the stage of this name."""


class AdoptOptions(TypedDict, total=False):
    """How to adopt."""

    at: CheckpointName | None
    """Adopt exactly this checkpoint."""
    ignored: bool
    """Take ignored trees too."""
    force: bool
    """In a conflict, take the staged version."""
    branch: str
    """Put the changes on this new branch, and leave the working tree alone."""
    message: str
    """The message of that branch's last commit."""
    dry_run: bool
    """Only say what would be done."""


def params_from(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The protocol's parameters for `options`, which have to be those of this `kind`."""
    params = {}
    for key, value in options.items():
        if key not in kind.__annotations__:
            known = ", ".join(kind.__annotations__)
            raise TypeError(f"there is no option `{key}`; the options are {known}")
        if value is None:
            continue
        if key == "env" and not isinstance(value, Mapping):
            raise TypeError("`env` is a mapping of names to values")
        if key in ("at", "since"):
            value = checkpoint_text(value)
        params[key] = dict(value) if key == "env" else value
    return params


def checkpoint_text(name: CheckpointName) -> str:
    return str(name.number if isinstance(name, Checkpoint) else name)


def paths_param(paths: Paths) -> dict[str, list[StrPath]]:
    if paths is None:
        return {}
    return {"paths": [paths] if isinstance(paths, str | os.PathLike) else list(paths)}
