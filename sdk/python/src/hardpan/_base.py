"""What the two kinds of sandbox have in common."""

from typing import Self

from ._link import Link
from ._options import Options


class Base:
    _link: Link
    _options: Options
    _keep: bool

    @classmethod
    def _over(cls, link: Link, options: Options | None = None, keep: bool = True) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._link = link
        sandbox._options = options or {}
        sandbox._keep = keep
        return sandbox

    @property
    def name(self) -> str:
        """The stage's name, for `attach` and for `--name` on the command line."""
        return self._link.name

    @property
    def workspace(self) -> str:
        """The workspace's top folder."""
        return self._link.workspace

    @property
    def folder(self) -> str:
        """The folder that commands and relative paths start from."""
        return self._link.folder

    def _options_for_fork(self, given: Options) -> Options:
        # Only one sandbox can have a port of the host's.
        return {**self._options, "publish": (), **given}

    def _close(self, *, removes: bool) -> None:
        # A second `close` has nothing to remove.
        self._keep = True
        self._link.close(removes=removes)
