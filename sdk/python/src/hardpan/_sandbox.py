"""The sandbox, for programs that use threads or none."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

from . import _calls
from ._base import Base
from ._link import Link
from ._options import (
    AdoptOptions,
    CheckpointName,
    CommandOptions,
    DiffOptions,
    Options,
    Paths,
    StrPath,
)
from ._process import Process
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
)


class Sandbox(Base):
    """A run on a stage of the workspace that `folder` is in. Threads can share one.

    It lasts until `close`, and no longer than this process. Its stage stays, unless `keep` is
    false, and can still be reviewed and adopted. Without a `name` it gets a new stage.

    File operations happen inside the sandbox, with its rights, and raise the usual `OSError`s.
    """

    def __init__(
        self,
        folder: StrPath = ".",
        *,
        name: str | None = None,
        keep: bool = True,
        **options: Unpack[Options],
    ) -> None:
        self._options = options
        self._keep = keep
        self._link = Link.started(folder, name, options)

    @classmethod
    def attach(cls, folder: StrPath = ".", *, name: str = "default") -> Self:
        """Joins the run that has the stage `name`, whoever began it. `close` leaves that going."""
        return cls._over(Link(folder, name).attach())

    @classmethod
    def open(cls, folder: StrPath = ".", *, name: str = "default") -> Self:
        """Opens the stage `name` to review, adopt or remove it. This starts no run."""
        return cls._over(Link(folder, name))

    def exec(
        self,
        command: Sequence[StrPath],
        *,
        input: bytes | str | None = None,
        **options: Unpack[CommandOptions],
    ) -> ExecResult:
        """Runs a command, and waits for it alone. What it leaves in the background lives on.

        Any exit code is a result. Its `timeout` raises `CommandTimeoutError`, and a program that
        is missing raises `FileNotFoundError`. If the wait is interrupted, the command is killed.
        """
        return self._link.call(_calls.exec(command, input, options))

    def spawn(self, command: Sequence[StrPath], **options: Unpack[CommandOptions]) -> Process:
        """Starts a command in the background, with its input and output streamed."""
        return Process(self._link, self._link.for_run(), command, options)._start()

    def read_file(self, path: StrPath, *, max_size: int | None = None) -> bytes:
        """Reads a regular file. One over `max_size` bytes, or 128 MiB, fails with `EFBIG`."""
        return self._link.call(_calls.read_file(path, max_size))

    def write_file(self, path: StrPath, data: bytes | str, *, append: bool = False) -> None:
        """Writes a regular file, and makes the folders that are missing above it."""
        self._link.call(_calls.write_file(path, data, append))

    def stat(self, path: StrPath) -> FileInfo:
        """Says what a path leads to."""
        return self._link.call(_calls.stat(path))

    def list_dir(self, path: StrPath = ".") -> list[FileInfo]:
        """Lists a folder, sorted by name."""
        return self._link.call(_calls.list_dir(path))

    def make_dir(self, path: StrPath) -> None:
        """Makes a folder and any that are missing above it, as `mkdir -p` does."""
        self._link.call(_calls.make_dir(path))

    def remove_path(self, path: StrPath) -> None:
        """Removes a file, a symlink itself, or a folder with all that is in it."""
        self._link.call(_calls.remove_path(path))

    def rename(self, path: StrPath, to: StrPath) -> None:
        """Renames a file or a folder, as `os.rename` does."""
        self._link.call(_calls.rename(path, to))

    def realpath(self, path: StrPath = ".") -> str:
        """The absolute path in the sandbox that `path` leads to. It need not exist."""
        return self._link.call(_calls.realpath(path))

    def status(self, paths: Paths = None) -> Status:
        """Lists what is staged, and the hosts that have been refused."""
        return self._link.call(_calls.status(paths))

    def diff(self, paths: Paths = None, **options: Unpack[DiffOptions]) -> str:
        """What is staged, as a patch that `git apply` takes."""
        return self._link.call(_calls.diff(paths, options))

    def adopt(self, paths: Paths = None, **options: Unpack[AdoptOptions]) -> Adoption:
        """Makes staged changes live. A held one needs its own path. Raises `ConflictError`."""
        return self._link.call(_calls.adopt(paths, options))

    def discard(self, paths: Paths = None) -> list[Change]:
        """Drops staged changes."""
        return self._link.call(_calls.discard(paths))

    def undo(self, number: int) -> None:
        """Takes back the decision with this number, from an `Adoption` or from `log`."""
        self._link.call(_calls.undo(number))

    def checkpoint(self, label: str | None = None) -> Checkpoint:
        """Records the stage as it is now."""
        return self._link.call(_calls.checkpoint(label))

    def log(self) -> list[dict[str, Any]]:
        """Lists checkpoints and decisions, the newest first, as `hardpan log --json` does."""
        return self._link.call(_calls.log())

    def restore(self, checkpoint: CheckpointName, paths: Paths = None) -> list[str]:
        """Takes the stage back to a checkpoint. Returns the paths that have changed."""
        return self._link.call(_calls.restore(checkpoint, paths))

    def fork(
        self,
        name: str | None = None,
        *,
        at: CheckpointName | None = None,
        keep: bool = True,
        **options: Unpack[Options],
    ) -> Self:
        """Starts another sandbox, on a copy of the stage or of a checkpoint.

        It has the same options, apart from `publish` and those that are given here.
        A checkpoint has no ignored trees, such as `node_modules`. The stage as it is now has them.
        """
        options = self._options_for_fork(options)
        return self._over(self._link.forked(name, at, options), options, keep)

    def allow(self, host: str, *, revoke: bool = False) -> None:
        """Lets the sandbox reach `HOST[:PORT]` from now on, or takes that back."""
        self._link.call(_calls.allow(host, revoke))

    def call(
        self, tool: str, params: Json | None = None, *, state: StrPath | None = None
    ) -> CallResult:
        """Makes a guarded call to a tool of the envelope, on the live files. It may be denied."""
        return self._link.call(_calls.call(tool, params, state))

    def receipts(self) -> list[dict[str, Any]]:
        """The receipts of this run, of its commands, and of the decisions on its stage."""
        return self._link.call(_calls.receipts(self._link.first_receipt))

    def stop(self) -> None:
        """Ends the run, even one that somebody else began. The stage stays."""
        self._link.call(_calls.stop())

    def remove(self) -> None:
        """Ends the run, and removes the stage with its checkpoints. This cannot be undone."""
        self._close(removes=True)

    def close(self) -> None:
        """Ends the run, if this sandbox began it, and waits until its writes are in the stage."""
        self._close(removes=not self._keep)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def stages(folder: StrPath = ".") -> list[Stage]:
    """Lists the stages of `folder`'s workspace that have changes or a run."""
    with Sandbox.open(folder) as sandbox:
        return sandbox._link.call(_calls.stages())
