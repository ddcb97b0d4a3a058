"""Correct tasks, under chatty replies, a suite that needs one port, and short outages of the API and the tracker.

Run as a program, this file is the night's agent, its tracker or its suite.
"""

import json
import os
import random
import socket
import sys
import time
from pathlib import Path

TASKS = 12
OUTAGE = 4
"""Seconds. The API's begins with the 7th call, and the tracker's once it has closed 6 tasks."""
BODY = "## Goal\n\nWrite the file.\n\n## Acceptance criteria\n\n- It exists.\n"


def rough_night(seed):
    """Every task must land."""
    from tests.replies import shapes

    from .workload import BUCKET, Workload

    rng, program = random.Random(seed), [sys.executable, "-SE", __file__]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "source": "shell",
        "shell": {verb: [*program, verb] for verb in ("list", "view", "close")},
        "claude": {"command": [*program, "agent"]},
        "verify": [f"{' '.join(program)} suite {port}"],
    }
    with Workload(seed, tasks=TASKS, files=50, settings=settings) as workload:
        replies = {
            "implement": rng.choices(shapes.NO_QUESTIONS, k=TASKS),
            "review": rng.sample(shapes.APPROVALS, TASKS),
        }
        (workload.home / "replies").write_text(json.dumps(replies))
        seconds = workload.land([BUCKET, "loop"])
        assert len(list(workload.home.glob("closed-*"))) == TASKS, workload.output
        assert all(words in workload.output for words in ("one at a time", "cannot reach its model", "is unavailable"))
        refused = workload.calls.count("refused")
        return {"calls": len(workload.calls) - refused, "refused": refused, "seconds": seconds}


def is_down(name, begins):
    file = Path.home() / f"{name}-down"
    if begins and not file.exists():
        file.touch()
    return file.exists() and time.time() < file.stat().st_mtime + OUTAGE


def agent(*_):
    """It prints Claude Code's events, and ignores the form."""
    role, name, calls = os.environ["BUCKET_ROLE"], os.environ["BUCKET_TASK_ID"], Path.home() / "calls"
    sys.stdin.read()
    down = is_down("api", calls.exists() and len(calls.read_text().split()) >= 6)
    with calls.open("a") as log:
        print("refused" if down else role, file=log)
    result = {"type": "result", "subtype": "success", "is_error": down, "result": "API Error: 529 Overloaded"}
    if down:
        result["api_error_status"] = 529
    else:
        replies = json.loads((Path.home() / "replies").read_text())
        result["result"] = replies.get(role, replies["implement"])[int(name[1:])]
        if role == "implement":
            Path(f"out-{name}.txt").write_text(name)
    print(json.dumps(result))


def tracker(verb, name="", _note=""):
    closed = {file.name.removeprefix("closed-") for file in Path.home().glob("closed-*")}
    if is_down("tracker", len(closed) >= 6):
        print("503 Service Unavailable", file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL)
    if verb == "close":
        (Path.home() / f"closed-{name}").touch()
    ids = [f"T{number:03}" for number in range(TASKS)]
    tasks = {id: {"id": id, "title": id, "body": BODY, "status": "closed" if id in closed else "open"} for id in ids}
    print(json.dumps(tasks.get(name) if name else list(tasks.values())))


def suite(_, port):
    with socket.create_server(("127.0.0.1", int(port))):
        time.sleep(0.3)


if __name__ == "__main__":
    {"agent": agent, "suite": suite}.get(sys.argv[1], tracker)(*sys.argv[1:])
