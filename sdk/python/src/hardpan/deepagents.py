"""A backend for deepagents: `create_deep_agent(backend=HardpanBackend(Sandbox(".")))`."""

import posixpath

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from . import CommandTimeoutError, Sandbox

DEFAULT_TIMEOUT = 30 * 60
TIMED_OUT = 124
# The inner shell has one pipe for both streams from its start, so their order is kept.
MERGING_SHELL = ["sh", "-c", 'exec sh -c "$1" 2>&1', "sh"]
ERRORS: dict[type[Exception], str] = {
    FileNotFoundError: "file_not_found",
    PermissionError: "permission_denied",
    IsADirectoryError: "is_directory",
    NotADirectoryError: "invalid_path",
    ValueError: "invalid_path",
}


class HardpanBackend(BaseSandbox):
    """Gives an agent `box`. Make one sandbox for each task, and review and close it yourself.

    deepagents runs its file tools with `python3`, so the sandbox needs that on its `PATH`.
    """

    def __init__(self, box: Sandbox, *, timeout: int = DEFAULT_TIMEOUT) -> None:
        self.box = box
        self._timeout = timeout

    @property
    def id(self) -> str:
        return self.box.name

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """A `timeout` of 0 is none."""
        seconds = self._timeout if timeout is None else timeout
        try:
            result = self.box.exec([*MERGING_SHELL, command], timeout=seconds or None)
        except CommandTimeoutError as error:
            output = f"{error.result.stdout_text}\nThe command was killed after {seconds} seconds."
            return ExecuteResponse(output, TIMED_OUT, error.result.truncated)
        except (OSError, ValueError) as error:
            # The model can act on this, such as by writing a long script to a file.
            return ExecuteResponse(f"The command did not start: {error}", None)
        return ExecuteResponse(result.stdout_text, result.exit_code, result.truncated)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not posixpath.isabs(path):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self.box.write_file(path, content)
        except (OSError, ValueError) as error:
            return FileUploadResponse(path, error=_describe(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not posixpath.isabs(path):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, content=self.box.read_file(path))
        except (OSError, ValueError) as error:
            return FileDownloadResponse(path, error=_describe(error))


def _describe(error: Exception) -> str:
    return ERRORS.get(type(error), str(error))
