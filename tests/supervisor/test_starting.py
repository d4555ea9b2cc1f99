import json

# It looks through a connection of its own, which sees only what was committed.
WITNESS = {
    "witness.py": (
        "from longrein.core.events import Proposed\n"
        "from longrein.store import Store\n\n\n"
        "async def run(session):\n"
        "    seen = Store.open(session.services.places).select('children', id=session.task.parent)\n"
        "    return Proposed('answered', ' '.join(task.state for task in seen))\n"
    ),
    "witness-1.dist-info/METADATA": "Name: witness\nVersion: 1\n",
    "witness-1.dist-info/entry_points.txt": "[longrein.runners]\nwitness = witness:run\n",
}


def test_a_node_starts_only_when_its_claim_and_all_before_it_are_on_disk(scratch):
    nodes = [{"id": f"n{n}", "role": "witness", "depends_on": [f"n{n - 1}"] * bool(n)} for n in range(4)]
    files = {"roles/witness.yaml": "runner: witness", "workflows/chain.json": json.dumps({"nodes": nodes})}
    scratch.write(WITNESS | files, under=scratch.home)
    scratch.env["PYTHONPATH"] += f":{scratch.home}"
    children = scratch.json("run", "--workflow", "chain", exit=0)["children"]
    assert [scratch.json("show", id)["summary"] for id in children] == ["completed " * n + "running" for n in range(4)]
