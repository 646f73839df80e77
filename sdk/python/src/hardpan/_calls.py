"""Each method's request, and how its result is read. Both kinds of sandbox are made of these."""

import warnings
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._errors import CommandTimeoutError, ConflictError, NotRunningError
from ._options import (
    AdoptOptions,
    CheckpointName,
    CommandOptions,
    DiffOptions,
    Paths,
    StrPath,
    checkpoint_text,
    params_from,
    paths_param,
)
from ._results import (
    Adoption,
    CallResult,
    Change,
    Checkpoint,
    ExecResult,
    FileInfo,
    Json,
    Stage,
    Status,
    exact_path,
)

T = TypeVar("T")


@dataclass(slots=True)
class Call(Generic[T]):
    method: str
    params: Json
    read: Callable[[Json], T]


def nothing(_result: Json) -> None:
    return None


def encode(data: bytes | str) -> str:
    return b64encode(data.encode() if isinstance(data, str) else data).decode()


def command_params(command: Sequence[StrPath], options: CommandOptions) -> dict[str, object]:
    if isinstance(command, str | bytes):
        raise TypeError('a command is a list of words; for a shell, give ["sh", "-c", TEXT]')
    return {"command": list(command), **params_from(options, CommandOptions)}


def exec(
    command: Sequence[StrPath], input: bytes | str | None, options: CommandOptions
) -> Call[ExecResult]:
    params = command_params(command, options)
    if input is not None:
        params["input"] = encode(input)
    return Call("exec", params, lambda ended: unless_cut_short(ended, ExecResult.from_json(ended)))


def unless_cut_short(ended: Json, result: ExecResult) -> ExecResult:
    """Raises for a command that has no exit code of its own."""
    end = ended["outcome"]["end"]
    if end in ("exited", "signalled"):
        return result

    error: CommandTimeoutError | NotRunningError
    if ended["timed_out"]:
        message = "the command reached its time limit, and was killed"
        error = CommandTimeoutError(message, kind="timed_out", hint="give it a longer `timeout`")
    else:
        cause = " ".join(map(str, ended["outcome"].values())).replace("-", " ")
        hint = "its writes are in its stage; start it again under the same name"
        message = f"the sandbox ended under the command: {cause}"
        error = NotRunningError(message, kind="no_run", hint=hint)
    error.result = result
    raise error


def read_file(path: StrPath, max_size: int | None) -> Call[bytes]:
    params = {"path": path, "max_size": max_size}
    return Call("read_file", params, lambda content: b64decode(content["data"]))


def write_file(path: StrPath, data: bytes | str, append: bool) -> Call[None]:
    return Call("write_file", {"path": path, "data": encode(data), "append": append}, nothing)


def stat(path: StrPath) -> Call[FileInfo]:
    return Call("stat", {"path": path}, FileInfo.from_json)


def list_dir(path: StrPath) -> Call[list[FileInfo]]:
    def read(listing: Json) -> list[FileInfo]:
        return [FileInfo.from_json(entry) for entry in listing["entries"]]

    return Call("list_dir", {"path": path}, read)


def make_dir(path: StrPath) -> Call[None]:
    return Call("make_dir", {"path": path}, nothing)


def remove_path(path: StrPath) -> Call[None]:
    return Call("remove_path", {"path": path}, nothing)


def rename(path: StrPath, to: StrPath) -> Call[None]:
    return Call("rename", {"path": path, "to": to}, nothing)


def realpath(path: StrPath) -> Call[str]:
    return Call("realpath", {"path": path}, exact_path)


def stages() -> Call[list[Stage]]:
    return Call("stages", {}, lambda found: [Stage.from_json(each) for each in found["stages"]])


def status(paths: Paths) -> Call[Status]:
    return Call("status", paths_param(paths), Status.from_json)


def diff(paths: Paths, options: DiffOptions) -> Call[str]:
    def read(diff: Json) -> str:
        return "".join(change["patch"] for change in diff["changes"])

    return Call("diff", paths_param(paths) | params_from(options, DiffOptions), read)


def adopt(paths: Paths, options: AdoptOptions) -> Call[Adoption]:
    def read(fields: Json) -> Adoption:
        adoption = Adoption.from_json(fields)
        if not adoption.conflicts or options.get("dry_run"):
            return adoption
        reasons = "; ".join(f"{path!r}: {reason}" for path, reason in adoption.conflicts.items())
        hint = "discard those paths, name only the others, or adopt with `force=True`"
        error = ConflictError(f"the adoption met a conflict: {reasons}", kind="conflict", hint=hint)
        error.conflicts = adoption.conflicts
        raise error

    return Call("adopt", paths_param(paths) | params_from(options, AdoptOptions), read)


def discard(paths: Paths) -> Call[list[Change]]:
    return Call(
        "discard", paths_param(paths), lambda done: Change.list_from_json(done["discarded"])
    )


def undo(number: int) -> Call[None]:
    def read(undone: Json) -> None:
        _warn_of("the undo has kept", dict.fromkeys(undone["kept"], "later work builds on it"))

    return Call("undo", {"number": number}, read)


def checkpoint(label: str | None) -> Call[Checkpoint]:
    return Call("checkpoint", {"label": label}, Checkpoint.from_json)


def log() -> Call[list[dict[str, Any]]]:
    return Call("log", {}, lambda log: list(log["entries"]))


def restore(checkpoint: CheckpointName, paths: Paths) -> Call[list[str]]:
    def read(restored: Json) -> list[str]:
        skipped = {exact_path(each): each["reason"] for each in restored["skipped"]}
        _warn_of("the restore has skipped", skipped)
        return list(restored["changed"])

    return Call("restore", {"checkpoint": checkpoint_text(checkpoint), **paths_param(paths)}, read)


def fork(name: str | None, at: CheckpointName | None) -> Call[str]:
    def read(forked: Json) -> str:
        reasons = {exact_path(each): each["reason"] for each in forked["left_out"]}
        _warn_of("the fork lacks", {path: why for path, why in reasons.items() if why != "ignored"})
        return str(forked["stage"])

    return Call("fork", {"name": name, "at": None if at is None else checkpoint_text(at)}, read)


def allow(host: str, revoke: bool) -> Call[None]:
    return Call("allow", {"host": host, "revoke": revoke}, nothing)


def call(tool: str, params: Json | None, state: StrPath | None) -> Call[CallResult]:
    given = {"tool": tool, "params": dict(params or {}), "state": state}
    return Call("call", given, CallResult.from_json)


def receipts(first: int) -> Call[list[dict[str, Any]]]:
    return Call("receipts", {"from": first}, lambda found: list(found["receipts"]))


def stop() -> Call[None]:
    def read(stopped: Json) -> None:
        detected = {each["path"]: each["reason"] for each in stopped["detected"]}
        _warn_of("under a `write` grant, these permission sources have changed:", detected)

    return Call("stop", {}, read)


def _warn_of(what: str, reasons: Mapping[str, str]) -> None:
    """Work that is done only in part is never silent."""
    if reasons:
        paths = ", ".join(f"{path!r} ({reason})" for path, reason in reasons.items())
        warnings.warn(f"{what} {paths}", RuntimeWarning, stacklevel=2)
