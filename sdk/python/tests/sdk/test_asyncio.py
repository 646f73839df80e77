import asyncio
from pathlib import Path

import pytest
from support import Sleeper, servers, shell, stored

from hardpan import AsyncSandbox, Sandbox


def test_it_has_every_method_of_the_other_sandbox():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(AsyncSandbox) == public(Sandbox)


async def test_a_task_from_start_to_adoption(project):
    async with AsyncSandbox(keep=False) as box:
        await box.write_file("notes.md", "the\n")
        first = await box.checkpoint()
        async with await box.fork(at=first.number, keep=False) as fork:
            assert await fork.read_file("notes.md") == b"the\n"
            assert "+the" in await fork.diff()
            await fork.adopt()
    assert Path("notes.md").read_text() == "the\n"
    assert stored("stages/*") == []
    assert not servers()


async def test_more_requests_than_are_worked_on_at_once_all_get_their_own_answer(project):
    async with AsyncSandbox() as box:
        results = await asyncio.gather(*(box.exec(["echo", str(each)]) for each in range(300)))
    assert [int(result.stdout) for result in results] == list(range(300))


async def test_cancelling_kills_the_command(project):
    sleeper = Sleeper()
    async with AsyncSandbox() as box:
        task = asyncio.create_task(box.exec(shell(f"{sleeper.command} & wait")))
        await asyncio.to_thread(sleeper.wait_for, 1)
        task.cancel()
        await asyncio.to_thread(sleeper.wait_for, 0)


async def test_a_cancelled_fork_leaves_no_stage(project):
    async with AsyncSandbox(name="parent") as box:
        await box.write_file("new", "new")
        task = asyncio.create_task(box.fork())
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert len(servers()) == 1
    assert stored("stages/*") == ["parent"]


async def test_a_process_answers_line_by_line(project):
    async with AsyncSandbox() as box, await box.spawn(["cat"]) as cat:
        output = cat.stdout
        for line in [b"one\n", b"two\n"]:
            await cat.write(line)
            assert await anext(output) == line
        await cat.close_stdin()
        assert (await cat.wait()).exit_code == 0


async def test_one_that_has_not_started_says_so(project):
    with pytest.raises(RuntimeError, match="has not started"):
        await AsyncSandbox().exec(["true"])
