"""Runs commands in a Linux sandbox whose writes wait until you adopt them.

```python
from hardpan import Sandbox

with Sandbox(".", allow=["localhost:5432"]) as box:
    box.write_file("notes.txt", b"hello")
    result = box.exec(["pytest", "-q"], timeout=600)
    if result.exit_code == 0:
        box.adopt()
```

`AsyncSandbox` has the same methods for asyncio. The modules `inspect_ai`, `deepagents`,
`pydantic_ai` and `ray` each need the extra of their name.
"""

from ._async_sandbox import AsyncSandbox
from ._binary import find_binary
from ._errors import (
    BusyError,
    CommandTimeoutError,
    ConflictError,
    DeniedError,
    HardpanError,
    NotRunningError,
    UntrustedError,
)
from ._options import AdoptOptions, CommandOptions, DiffOptions, Options
from ._process import AsyncProcess, Process
from ._results import (
    Adoption,
    CallResult,
    Change,
    Checkpoint,
    Denial,
    ExecResult,
    FileInfo,
    Stage,
    Status,
)
from ._sandbox import Sandbox, stages

__all__ = [
    "AdoptOptions",
    "Adoption",
    "AsyncProcess",
    "AsyncSandbox",
    "BusyError",
    "CallResult",
    "Change",
    "Checkpoint",
    "CommandOptions",
    "CommandTimeoutError",
    "ConflictError",
    "Denial",
    "DeniedError",
    "DiffOptions",
    "ExecResult",
    "FileInfo",
    "HardpanError",
    "NotRunningError",
    "Options",
    "Process",
    "Sandbox",
    "Stage",
    "Status",
    "UntrustedError",
    "find_binary",
    "stages",
]
