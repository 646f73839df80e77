"""Puts the `hardpan` program in the wheel. `HARDPAN_BINARY` names it."""

import os
import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Without it the wheel is for any platform, and finds the program on PATH.
        program = os.environ.get("HARDPAN_BINARY")
        if not program or version == "editable":
            return
        build_data["shared_scripts"] = {os.path.abspath(program): "hardpan"}
        build_data["pure_python"] = False
        # The program is linked statically, so it runs beside either C library.
        machine = platform.machine()
        build_data["tag"] = f"py3-none-manylinux_2_17_{machine}.musllinux_1_1_{machine}"
        if notices := os.environ.get("HARDPAN_NOTICES"):
            build_data["extra_metadata"] = {os.path.abspath(notices): "NOTICES"}
