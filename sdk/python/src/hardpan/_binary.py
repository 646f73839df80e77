"""Finding the `hardpan` program."""

import os
import shutil
from pathlib import Path

from ._errors import HardpanError


def find_binary() -> str:
    """The path of the program: `$HARDPAN_BINARY`, or the wheel's own, or the one on `PATH`."""
    found = os.environ.get("HARDPAN_BINARY") or _installed_beside() or shutil.which("hardpan")
    if not found:
        hint = "install the wheel for this platform, or name the program in HARDPAN_BINARY"
        raise HardpanError("cannot find the `hardpan` program", hint=hint)
    return os.path.abspath(found)


def _installed_beside() -> Path | None:
    """The wheel has the program among its scripts, so that it is a command too."""
    packages = Path(__file__).parent.parent
    if packages.name in ("site-packages", "dist-packages"):
        # This is PREFIX/lib/python3.X/site-packages.
        program = packages.parent.parent.parent / "bin" / "hardpan"
        if program.is_file():
            return program
    # This is where `pip install --target` puts it.
    program = packages / "bin" / "hardpan"
    return program if program.is_file() else None
