"""`longrein mcp`, driven by the official client."""

import asyncio

from mcp import Client, StdioServerParameters

from tests.calc import CALC, CHECK, DONE, FIX, role, shell


def test_an_agent_submits_and_inspects_but_cannot_decide(scratch, tmp_path):
    role(scratch, "extends: builder\nask_first: [shell]\nredact: ['classified']")
    scratch.commit({"calc.py": f"# classified\n{CALC['calc.py']}"})
    scratch.model.script([FIX, shell("true"), DONE])
    scratch.write({"notes.txt": "x"}, under=tmp_path / "other")
    foreign = scratch.json("run", "Elsewhere", "--role", "custom", "--no-check", "-d", cwd=tmp_path / "other")["id"]
    command, *args = scratch.argv("mcp")

    async def converse():
        async with Client(StdioServerParameters(command=command, args=args, env=scratch.env, cwd=scratch.repo)) as mcp:

            async def result(tool, **arguments):
                return (await mcp.call_tool(tool, arguments)).structured_content

            assert [tool.name for tool in (await mcp.list_tools()).tools] == [
                "submit",
                "ls",
                "show",
                "wait",
                "log",
                "diff",
            ]
            id = (await result("submit", goal="Fix add", role="custom", checks=[CHECK]))["id"]
            assert (await result("wait", id=id))["state"] == "waiting_for_approval"
            for tool, arguments in (
                ("approve", {"id": id}),
                ("submit", {"goal": "Fix add", "allow_test_changes": ["**"]}),
                ("show", {"id": foreign}),
            ):
                assert (await mcp.call_tool(tool, arguments)).is_error
            assert [(task["id"], task["state"]) for task in (await result("ls"))["tasks"]] == [
                (id, "waiting_for_approval")
            ]

            scratch.json("approve", id)
            assert (await result("wait", id=id))["outcome"] == "delivered"
            diff = (await result("diff", id=id))["diff"]
            assert "+    return a + b" in diff and "redacted" in diff and "classified" not in diff
            assert {"proposed", "executed", "verified"} <= {
                event["layer"] for event in (await result("log", id=id))["events"]
            }

    asyncio.run(converse())
