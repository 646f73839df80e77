"""A sandbox for Inspect evaluations: `Task(..., sandbox="hardpan")`.

Each sample gets a stage of its own on the workspace, which is removed when the sample ends.
"""

import asyncio
import errno
import os
import pwd
import secrets
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel

from . import AsyncSandbox, CommandTimeoutError, NotRunningError, Options, find_binary, stages

STAGE_PREFIX = "inspect-"
LARGEST_OUTPUT = 128 << 20
NOT_FOUND = 127


class HardpanConfig(BaseModel, frozen=True, extra="forbid"):
    """Give it as `sandbox=("hardpan", HardpanConfig(...))`. A string there names an envelope."""

    workspace: str = "."
    """The folder that each sample starts in. A sample can read all of its workspace."""
    envelope: str | None = None
    read: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()

    def options(self) -> Options:
        options = Options(read=self.read, hide=self.hide, allow=self.allow, secrets=self.secrets)
        if self.envelope is not None:
            options["envelope"] = os.path.abspath(self.envelope)
        return options


def _config_of(given: SandboxEnvironmentConfigType | None) -> HardpanConfig:
    if isinstance(given, BaseModel):
        return HardpanConfig.model_validate(given)
    return HardpanConfig(envelope=given)


@sandboxenv(name="hardpan")
class HardpanEnvironment(SandboxEnvironment):
    """One sample's sandbox. A scorer gets it with `sandbox().as_type(HardpanEnvironment)`."""

    _open: ClassVar[dict["HardpanEnvironment", HardpanConfig]] = {}

    def __init__(self, box: AsyncSandbox) -> None:
        super().__init__()
        self.box = box
        """The sandbox itself, such as for `await box.diff()`."""

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        settings = _config_of(config)
        name = STAGE_PREFIX + secrets.token_hex(6)
        environment = cls(await AsyncSandbox(settings.workspace, name=name, **settings.options()))
        cls._open[environment] = settings
        return {"default": environment}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            own = environment.as_type(cls)
            if cls._open.pop(own, None) is not None:
                await own.box.remove()

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        settings = _config_of(config)
        for environment in [each for each, its in cls._open.items() if its == settings]:
            del cls._open[environment]
            if cleanup:
                await environment.box.remove()
            else:
                await environment.box.close()
                print(f"kept a sample's stage: hardpan diff --name {environment.box.name}")

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        """Removes the stage `id`, or those that samples have left in the current workspace."""
        if id is not None:
            names = [id]
        else:
            idle = [stage.name for stage in await asyncio.to_thread(stages) if not stage.running]
            names = [name for name in idle if name.startswith(STAGE_PREFIX)]
        for name in names:
            box = await AsyncSandbox.open(name=name)
            await box.remove()
            print(f"removed the stage {name}")

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return HardpanConfig(**config)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        limit = min(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE, LARGEST_OUTPUT)
        try:
            with _acting_as(user):
                result = await self.box.exec(
                    cmd, input=input, cwd=cwd, env=env, timeout=timeout or None, max_output=limit
                )
        except CommandTimeoutError as error:
            printed = error.result.stdout_text + error.result.stderr_text
            raise SandboxTimeoutError(error.message, printed, reason="command") from error
        except FileNotFoundError as error:
            return ExecResult(False, NOT_FOUND, "", f"{error.filename}: {error.strerror}\n")

        if result.truncated:
            limit_text = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR
            raise OutputLimitExceededError(limit_text, result.stdout_text + result.stderr_text)
        code = result.exit_code
        return ExecResult(code == 0, code, result.stdout_text, result.stderr_text)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        with _acting_as(user):
            await self.box.write_file(file, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            with _acting_as(user):
                content = await self.box.read_file(file, max_size=limit)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            limit_text = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR
            raise OutputLimitExceededError(limit_text, None) from error
        return content.decode() if text else content

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        with _acting_as(user):
            shell = shlex.join([find_binary(), "exec", "--name", self.box.name])
        command = f"cd {shlex.quote(self.box.folder)} && {shell}"
        return SandboxConnection(type="hardpan", command=command)


@contextmanager
def _acting_as(user: str | None) -> Iterator[None]:
    """A sandbox has one user, who is the caller."""
    own_names = [None, str(os.geteuid())]
    # A user from a directory service may have no name here.
    with suppress(KeyError):
        own_names.append(pwd.getpwuid(os.geteuid()).pw_name)
    if user not in own_names:
        raise SandboxUserUnsupportedError(f"a hardpan sandbox cannot act as the user {user!r}")
    try:
        yield
    except NotRunningError as error:
        raise SandboxUnavailableError(str(error)) from error
