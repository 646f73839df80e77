"""The values that methods return, each with how it is read from the protocol's JSON."""

import os
import stat
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

Json: TypeAlias = Mapping[str, Any]


def exact_path(fields: Json) -> str:
    """A path as `os` would give it, even if it is not UTF-8."""
    exact = fields.get("path_bytes")
    return str(fields["path"]) if exact is None else os.fsdecode(bytes(exact))


@dataclass(frozen=True)
class ExecResult:
    """What a command did."""

    exit_code: int
    """Its exit code, or 128 and the number of the signal that killed it."""
    stdout: bytes
    stderr: bytes
    truncated: bool
    """Whether it printed more than `max_output`. The start is kept."""
    signal: int | None
    """The signal that killed it, if one did."""
    receipt: int
    """The number of its first receipt."""

    @property
    def stdout_text(self) -> str:
        """`stdout` as UTF-8, with U+FFFD for what is not."""
        return self.stdout.decode(errors="replace")

    @property
    def stderr_text(self) -> str:
        """`stderr` as UTF-8, with U+FFFD for what is not."""
        return self.stderr.decode(errors="replace")

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(
            exit_code=fields["exit_code"],
            stdout=b64decode(fields["stdout"]),
            stderr=b64decode(fields["stderr"]),
            truncated=fields["truncated"],
            signal=fields["outcome"].get("signal"),
            receipt=fields["receipt"],
        )


@dataclass(frozen=True)
class FileInfo:
    """What is at a path. A symlink is followed, unless it is listed and leads nowhere."""

    name: str
    """The path that was asked about, or an entry's name."""
    mode: int
    size: int
    mtime: float
    is_symlink: bool

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        name = exact_path(fields)
        return cls(name, fields["mode"], fields["size"], fields["mtime"], fields["is_symlink"])


@dataclass(frozen=True)
class Change:
    """One staged change."""

    path: str
    """Relative to the workspace, or absolute if it is outside."""
    kind: str
    """`added`, `modified`, `deleted`, `renamed`, `tree` or `repository`."""
    ignored: bool
    """Whether git ignores it, so that it is adopted only when asked for."""
    mark: str | None
    """`flagged`, `held` or `denied`, if it is no ordinary change."""
    reason: str | None
    """Why it has that mark."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        mark = fields["mark"] or {}
        path = exact_path(fields)
        return cls(path, fields["change"], fields["ignored"], mark.get("level"), mark.get("reason"))

    @classmethod
    def list_from_json(cls, items: list[Json]) -> list[Self]:
        return [cls.from_json(item) for item in items]


@dataclass(frozen=True)
class Denial:
    """A host, or a request to one, that the sandbox has been refused."""

    host: str
    port: int | None
    rule: str
    reason: str
    hint: str

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(fields["host"], fields["port"], fields["rule"], fields["reason"], fields["next"])


@dataclass(frozen=True)
class Status:
    """What is staged, and what the sandbox has been refused so far."""

    changes: list[Change]
    denials: list[Denial]
    running: bool

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        denials = [Denial.from_json(denial) for denial in fields["denials"]]
        return cls(Change.list_from_json(fields["changes"]), denials, fields["running"])


@dataclass(frozen=True)
class Adoption:
    """What an adoption did."""

    adopted: list[Change]
    remaining: list[Change]
    """What stays staged, such as the changes that are held."""
    conflicts: dict[str, str]
    """Each path that is in conflict, with the reason."""
    number: int | None
    """The decision's number, for `undo`, if anything was adopted."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(
            adopted=Change.list_from_json(fields["adopted"]),
            remaining=Change.list_from_json(fields["remaining"]),
            conflicts={exact_path(each): each.get("reason", "") for each in fields["conflicts"]},
            number=fields["number"],
        )


@dataclass(frozen=True)
class Checkpoint:
    """A record of a stage at one moment."""

    number: int
    label: str | None
    left_out: dict[str, str]
    """Each staged path that it lacks, such as an ignored tree, with the reason."""

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        left_out = {exact_path(each): each["reason"] for each in fields["left_out"]}
        return cls(fields["number"], fields["label"], left_out)


@dataclass(frozen=True)
class CallResult:
    """What came of a guarded call that was allowed."""

    failure: str | None
    """Why the tool's command failed, if it did. Nothing live has changed then."""
    stdout: str
    stderr: str
    receipt: int

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        # A tool with no command only has its arguments checked.
        action = fields["action"] or {"failure": None, "stdout": "", "stderr": ""}
        return cls(action["failure"], action["stdout"], action["stderr"], fields["receipt"])


@dataclass(frozen=True)
class Stage:
    """A stage that has changes or a run."""

    name: str
    running: bool

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(fields["name"], fields["running"])
