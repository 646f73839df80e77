"""Each framework's own loop, with a scripted model."""

import asyncio
from pathlib import Path

import inspect_ai
import pytest
from deepagents import create_deep_agent
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import sandbox
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai import Agent, RunContext
from pydantic_ai.workspaces import WorkspaceRef, WorkspaceUnavailableError
from support import IS_FULL_SIZE, git, run, servers, stored

from hardpan import stages
from hardpan.deepagents import HardpanBackend
from hardpan.inspect_ai import HardpanConfig, HardpanEnvironment
from hardpan.pydantic_ai import HardpanWorkspace


def copy_the_input(messages, _tools, _choice, _config):
    if messages[-1].role == "user":
        command = "cat input >> notes.md; cat input >> /tmp/seen; sleep 600 &"
        output = ModelOutput.for_tool_call("mock", "bash", {"command": command})
    else:
        output = ModelOutput.from_content("mock", "done")
    # Without this, the mock would download a tokenizer to count with.
    output.usage = inspect_ai.model.ModelUsage()
    return output


def evaluate(count, spec, **options):
    running = []

    @scorer(metrics=[accuracy()])
    def sees_only_its_own():
        async def score(_state, target):
            running.append(len(servers()))
            patch = await sandbox().as_type(HardpanEnvironment).box.diff("notes.md")
            seen = await sandbox().read_file("/tmp/seen")
            return Score(value=seen == target.text and patch.endswith(f" teh\n+{seen}"))

        return score

    texts = [f"sample {number}\n" for number in range(count)]
    task = inspect_ai.Task(
        dataset=[Sample(input="Go.", target=text, files={"input": text}) for text in texts],
        solver=[use_tools(bash()), generate()],
        scorer=sees_only_its_own(),
        sandbox=spec,
    )
    model = get_model("mockllm/model", custom_outputs=copy_the_input, memoize=False)
    logs = str(Path.home() / "logs")
    (log,) = inspect_ai.eval(task, model, log_dir=logs, display="none", max_samples=16, **options)
    assert log.status == "success", log.error
    assert log.results.completed_samples == count
    assert log.results.scores[0].metrics["accuracy"].value == 1
    return max(running)


def test_an_inspect_evaluation_gives_each_sample_a_stage_and_leaves_nothing(project):
    assert 1 < evaluate(200 if IS_FULL_SIZE else 24, "hardpan") <= 16
    assert not servers()
    assert git("status", "--porcelain", "--ignored") == ""
    for left in ["stages/*", "homes/*", "throwaways/*", "history/objects/*", "control/[!.]*"]:
        assert stored(left) == []
    assert run("hardpan", "log", "--all") == ""
    run("hardpan", "receipts", "verify")


def test_inspect_keeps_stages_if_it_is_asked_to(project, monkeypatch):
    monkeypatch.chdir("/")
    evaluate(2, ("hardpan", HardpanConfig(workspace=str(project))), sandbox_cleanup=False)
    monkeypatch.chdir(project)
    run("hardpan", "run", "--", "touch", "mine")
    assert [stage.running for stage in stages()] == [False] * 3
    asyncio.run(HardpanEnvironment.cli_cleanup(None))
    assert stored("stages/*") == ["default"]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_tools, **_options):
        return self


def test_a_deep_agents_work_waits_in_its_stage(box):
    calls = [{"name": "execute", "args": {"command": "sed -i s/teh/the/ notes.md"}, "id": "1"}]
    model = ScriptedModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("done")]))
    backend = HardpanBackend(box)
    create_deep_agent(model, backend=backend).invoke({"messages": "Fix the typo."})
    assert "+the" in box.diff()
    assert Path("notes.md").read_text() == "teh\n"

    assert backend.execute("echo 1; echo 2 >&2; echo 3").output == "1\n2\n3\n"
    assert "null byte" in backend.execute("a\0b").output
    assert "killed after 1 seconds" in backend.execute("sleep 600", timeout=1).output


async def test_a_pydantic_agents_work_waits_in_its_stage(project):
    agent = Agent("test")

    @agent.tool
    async def fix(context: RunContext) -> int:
        return (await context.workspace.run(["sed", "-i", "s/teh/the/", "notes.md"])).exit_code

    workspace = HardpanWorkspace()
    await agent.run("Fix the typo.", workspace=workspace)
    assert "+the" in await (await workspace.sandbox()).diff()
    assert Path("notes.md").read_text() == "teh\n"
    await workspace.destroy()
    assert stored("stages/*") == []


async def test_a_stored_ref_does_not_lead_into_another_run(box):
    foreign = HardpanWorkspace(ref=WorkspaceRef(provider="hardpan", id=box.name))
    with pytest.raises(WorkspaceUnavailableError):
        await foreign.run(["true"])
