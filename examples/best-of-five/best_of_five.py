"""Tries a task five ways at once from one checkpoint, tests each, and adopts the best."""

import asyncio
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass

from hardpan import AsyncSandbox, CommandTimeoutError

TEST_FILE = "test_slug.py"
TEST = """\
from slug import slug

assert slug("Hello world") == "hello-world"
assert slug("  Hello,  world! ") == "hello-world"
"""

# Each stands for an agent's attempt. For a real one, use a command such as ["claude", "-p", TASK].
WORDS = '"-".join(re.findall("[a-z0-9]+", title.lower()))'
ATTEMPTS = {
    "strip": "sed -i 's/title.lower/title.strip().lower/' slug.py",
    "endless": "sed -i 's/return.*/import time; time.sleep(3600)/' slug.py",
    "no-tests": f": > {TEST_FILE}",
    "regex": f"sed -i '2a import re\\n' slug.py; sed -i 's/return.*/return {WORDS}/' slug.py",
    "wordy": f"printf 'import re\\n\\ndef slug(title):\\n    words = {WORDS}\\n"
    "    return words\\n' > slug.py; echo 'I rewrote it.' > NOTES",
}


@dataclass
class Attempt:
    name: str
    box: AsyncSandbox
    passed: bool
    patch: str


async def attempt(name: str, box: AsyncSandbox, checkpoint: int) -> Attempt:
    await box.exec(["sh", "-c", ATTEMPTS[name]])
    # An attempt is judged by the test that it was given, whatever it has done to that.
    await box.restore(checkpoint, TEST_FILE)
    try:
        passed = (await box.exec(["python3", "-B", TEST_FILE], timeout=10)).exit_code == 0
    except CommandTimeoutError:
        passed = False
    return Attempt(name, box, passed, await box.diff(since=checkpoint))


async def main() -> int:
    async with AsyncExitStack() as boxes:
        base = await boxes.enter_async_context(AsyncSandbox(".", keep=False))
        await base.write_file(TEST_FILE, TEST)
        checkpoint = (await base.checkpoint()).number

        forks = {
            name: await boxes.enter_async_context(await base.fork(at=checkpoint, keep=False))
            for name in ATTEMPTS
        }
        tried = await asyncio.gather(*(attempt(*fork, checkpoint) for fork in forks.items()))
        for each in tried:
            print(f"{each.name:9} {'passed' if each.passed else 'failed'}")

        passing = [each for each in tried if each.passed]
        if not passing:
            return 1
        best = min(passing, key=lambda each: len(each.patch))
        adoption = await best.box.adopt()
        print(f"adopted {best.name}: {', '.join(change.path for change in adoption.adopted)}")
        return 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
