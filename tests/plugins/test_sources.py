"""Every built-in source passes the conformance suite."""

import json
import shutil
import sys

import pytest

from bucket_core.testing import SourceConformance
from tests.support.helpers import ROOT

TRACKER = [sys.executable, "-S", str(ROOT / "tests/support/tracker.py")]


def spec(criterion):
    return f"Do it.\n\n## Acceptance criteria\n\n- {criterion}\n"


class TestMarkdown(SourceConformance):
    def add(self, repo, title, criterion, depends_on):
        name = f"t{len(list(repo.path.glob('tasks/*')))}"
        repo.task(name, spec(criterion), title=title, depends_on=depends_on)
        return name

    def break_source(self, repo):
        shutil.rmtree(repo.path / "tasks")


class TestBacklogMd(SourceConformance):
    def add(self, repo, title, criterion, depends_on):
        repo.configure(preset="backlog-md")
        number, needs = (
            len(list(repo.path.glob("backlog/tasks/*"))) + 1,
            [n.replace("BACK-", "task-0") for n in depends_on],
        )
        head = f"id: BACK-{number}\ntitle: {json.dumps(title)}\nassignee: [@sara]\nstatus: To Do\ndependencies: {needs}"
        repo.write(f"backlog/tasks/back-{number} - A-title.md", f"---\n{head}\n---\n{spec(criterion)}")
        return f"BACK-{number}"

    def break_source(self, repo):
        repo.write("backlog/config.yml", "statuses: [")


class TestShell(SourceConformance):
    def item(self, repo, criterion, depends_on):
        repo.configure(source="shell", shell={verb: [*TRACKER, "plain", verb] for verb in ("list", "view", "close")})
        return {"body": spec(criterion), "depends_on": depends_on}

    def add(self, repo, title, criterion, depends_on):
        file = repo.path.parent / "tracker.json"
        items = json.loads(file.read_text()) if file.exists() else {}
        name = f"x;{len(items)}"
        items[name] = {"id": name, "title": title, "status": "open"} | self.item(repo, criterion, depends_on)
        file.write_text(json.dumps(items))
        return name

    def break_source(self, repo):
        repo.write("../tracker.json", "")


class TestBeads(TestShell):
    def item(self, repo, criterion, depends_on):
        repo.configure(preset="beads", beads={"command": [*TRACKER, "bd"]})
        links = [{"depends_on_id": name, "type": "blocks"} for name in depends_on]
        return {"description": "Do it.", "acceptance_criteria": criterion, "priority": 2, "dependencies": links}

    def test_a_child_waits_for_what_blocks_its_parent(self, repo, ids):
        items = json.loads(repo.read("../tracker.json"))
        items["child"] = {
            "id": "child",
            "status": "open",
            "dependencies": [{"depends_on_id": ids[1], "type": "parent-child"}],
        }
        repo.write("../tracker.json", json.dumps(items))
        assert repo.json("plan")["waves"] == [ids[:1], ["child"]]


class TestGitHub(SourceConformance):
    @pytest.fixture(autouse=True)
    def _connect(self, repo, hub):
        self.hub = hub
        repo.configure(source="github")

    def add(self, repo, title, criterion, depends_on):
        return self.hub.issue(title, "".join(f"Blocked by #{name}\n\n" for name in depends_on) + spec(criterion))

    def break_source(self, repo):
        self.hub.down = True

    def test_labels_links_and_paging(self, repo, hub):
        for number in range(120):
            hub.issue(f"Issue {number}")
        unlabelled, pull = hub.issue("Not opted in", labels=[]), hub.issue("A pull request", pull_request={})
        human = hub.issue("Mine", labels=["bucket", "autonomy:human-only", "autonomous/pr"])
        outsider = hub.issue("Theirs", "Depends on #1, #2 and other/repo#3. See #4.", author_association="NONE")
        linked = hub.issue("Linked", issue_dependencies_summary={"total_blocked_by": 1})
        hub.lists[f"/issues/{linked}/dependencies/blocked_by"] = [hub.issues[7]]
        tasks = {task["id"]: task for task in repo.json("list")}
        assert len(tasks) == 123 and not {unlabelled, pull} & set(tasks)
        assert (tasks[human]["autonomy"], tasks[outsider]["autonomy"]) == ("human-only", "autonomous/pr")
        assert (tasks[outsider]["depends_on"], tasks[linked]["depends_on"]) == (["1", "2", "other/repo#3"], ["7"])

    def test_closing_says_where_the_work_is(self, repo, hub):
        self.add(repo, "One", "Works", [])
        repo.loop()
        assert repo.git("rev-parse", "main")[:10] in hub.lists["/issues/1/comments"][0]["body"]


def test_a_source_that_cannot_be_updated_keeps_parked_and_defined_specs_in_the_journal(repo, agent):
    repo.configure(source="shell", shell={verb: [*TRACKER, "plain", verb] for verb in ("list", "view", "close")})
    items = {n: {"id": n, "body": "Vague.", "status": "open", "autonomy": n} for n in ("supervised", "autonomous/pr")}
    repo.write("../tracker.json", json.dumps(items))
    agent.on(implement="touch made"), agent.replies(define="## Acceptance criteria\n\n- Made.")
    repo.loop(), repo.loop()
    assert [task["status"] for task in repo.json("list")] == ["planning/needs-definition", "in-progress/review"]
    assert agent.roles() == ["define", "implement", "review"] and "- Made." in agent.calls()[1].prompt
