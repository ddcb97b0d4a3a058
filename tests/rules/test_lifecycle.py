"""The table of transitions, driven by random results, edits and crashes.

The world below keeps its own account of what was really verified and approved, and never reads the state's evidence.
"""

from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from bucket_core import AgentResult, Gap, Objection, Task
from bucket_core.model import results
from bucket_core.model.config import Check
from bucket_core.model.results import Position, Work
from bucket_core.model.review import Review
from bucket_core.model.state import Attempt, Evidence, Policy, PullRequest, Stage, TaskState
from bucket_core.rules import delivery
from bucket_core.rules.effects import Perform, Record
from bucket_core.rules.lifecycle import AT_REST, AT_WORK, EDITING, TABLE, advance
from bucket_core.run.records import STATUS_AT

MOST_CALLS_PER_ATTEMPT = 16
"""One implement, two fixes and a resolve, each reviewed with a second ask, and some resolves that find nothing to do."""
POLICIES = st.builds(
    Policy,
    max_attempts=st.integers(1, 3),
    reviewer=st.sampled_from(["review", "review", None]),
    fixes_rejection=st.booleans(),
    opens_pull_requests=st.booleans(),
)
LUCK = st.randoms(use_true_random=True)


class OneTask(RuleBasedStateMachine):
    @initialize(policy=POLICIES, luck=LUCK)
    def begin(self, policy, luck):
        self.policy, self.luck, self.numbers = policy, luck, count(1)
        self.state, self.pending = TaskState(), None
        self.task, self.command = Task(id="a", body="first spec"), "test 0"
        self.tip, self.content = "base", 0
        self.given = self.given_command = None
        self.built, self.checked, self.verified, self.approved = set(), {}, set(), set()
        self.weighed = {}
        self.made_for_a_person = self.was_defined = False
        self.calls = self.attempts = 0

    # The engine.

    def apply(self, result):
        failures = self.state.failures
        self.state, effects = advance(self.state, result, self.policy)
        self.attempts += self.state.failures > failures
        work = [effect for effect in effects if isinstance(effect, Perform | Record)]
        assert len(work) <= 1, "a task does one thing at a time"
        assert not work or (work[0] == Perform(self.state.stage)) == (self.state.stage in AT_WORK)
        self.pending = work[0] if work else None

    def can_move(self):
        return self.pending or self.task.status == "open/ready"

    @precondition(can_move)
    @rule(steps=st.integers(1, 6))
    def work(self, steps):
        for _ in range(steps):
            if self.can_move():
                self.step(may_wait=True)

    def step(self, may_wait):
        if not self.pending:
            self.apply(results.Picked())
        elif may_wait and self.luck.random() < 0.05:
            self.apply(results.Unavailable("the source is down"))
        elif isinstance(self.pending, Record):
            self.task = self.task.model_copy(update={"status": STATUS_AT[self.state.stage]})
            self.apply(results.Recorded())
        elif self.pending.stage in EDITING:
            self.apply(self.call_agent(self.pending.stage, may_wait))
        else:
            self.apply(getattr(self, self.pending.stage.value)())

    def either(self, usual, *others):
        return usual if self.luck.random() < 0.75 else self.luck.choice(others)

    def commit(self, by_bucket=False):
        self.tip = f"commit {next(self.numbers)}"
        if not by_bucket:
            self.content = next(self.numbers)

    @property
    def seen(self):
        return self.content, self.given.digest

    def start(self):
        if self.task.status != "open/ready":
            return results.Withdrawn("it is not ready")
        self.given, self.given_command = self.task, self.command
        self.made_for_a_person &= bool(self.content) or self.was_defined  # with no commit, nothing was made
        gaps = self.either((), (), (Gap("Goal", "missing"),))
        return results.Started(
            self.task, Position(self.tip, "base"), not self.content, (Check(run=self.command),), gaps
        )

    def define(self):
        self.made_for_a_person = self.was_defined = True
        return results.Defined(True, "some gaps remain")

    def call_agent(self, stage, may_wait):
        self.calls += 1
        self.made_for_a_person |= self.given.autonomy == "autonomous/pr"
        if stage is not Stage.REVIEW and self.luck.random() < 0.3:
            self.commit(by_bucket=True)
        edited = self.luck.random() < (0.3 if stage is Stage.REVIEW else 0.8)
        if edited:
            self.commit()
        facts = {"work": Work(Position(self.tip, "base"), edited), "agent": AgentResult(ok=True)}
        if may_wait and self.luck.random() < 0.05:
            self.calls -= 1
            return results.Limited(**facts)
        if stage in (Stage.IMPLEMENT, Stage.FIX) and edited and self.luck.random() < 0.05:
            self.calls -= 1  # a run's bounds count these
            return results.TimedOut("out of time", made_progress=True, **facts)
        if self.luck.random() < 0.1:
            return self.luck.choice([results.AgentFailed, results.TimedOut, results.Asked, results.Broken])(
                "no", **facts
            )
        if stage is Stage.IMPLEMENT:
            self.built.add(self.given.digest)
            return results.Built("done", **facts)
        if stage is Stage.REVIEW and self.luck.random() < 0.2:
            return self.luck.choice([results.Rejected, results.Unclear])(Review(reason="no"), **facts)
        if stage is Stage.REVIEW:
            self.approved.add(self.seen)
            return results.Approved(Review(True), **facts)
        return results.Fixed(**facts) if stage is Stage.FIX else results.Resolved(**facts)

    def check(self):
        actions = self.either([], ["note"], ["fix"], ["pr"], ["fix", "pr"], ["note", "block"])
        self.checked[self.seen] = set(actions)
        return results.Checked(("file",), tuple(Objection(action, "a reason") for action in actions))

    def verify(self):
        result = self.either(results.Green(), results.Red("red"), results.SetupFailed("no setup"))
        if isinstance(result, results.Green):
            self.verified.add((*self.seen, self.given_command))
        return result

    def prove(self):
        actions = self.either([], ["note"], ["fix"], ["pr"], ["block"])
        self.weighed[self.seen] = set(actions)
        return results.Weighed(tuple(Objection(action, "a test was edited") for action in actions))

    def land(self):
        if obstacle := delivery.obstacle(self.task, self.state, self.policy):
            return obstacle
        if self.luck.random() < 0.5:
            return self.luck.choice([results.Conflict("conflict"), results.Red("red")])
        current = (self.content, self.task.digest)
        assert self.task.digest in self.built, "it was built for the spec as it stands"
        assert self.checked[current] <= {"note"} and self.weighed[current] <= {"note"}
        assert (*current, self.command) in self.verified
        assert current in self.approved or not self.policy.reviewer
        assert not self.made_for_a_person and self.task.autonomy == "supervised"
        assert self.task.status == "open/ready"
        self.tip, self.content = "base", 0
        self.calls = self.attempts = 0
        return results.Landed("landed", "merge", "note")

    def propose(self):
        self.made_for_a_person = True
        return results.Proposed(PullRequest("branch", "main", self.tip, "base", "title", "text", "why"))

    # People, and crashes. Each may cost further calls, so the count starts again.

    def edit(self, **changes):
        self.task = self.task.model_copy(update=changes)
        self.calls = 0

    @rule(spec=st.sampled_from(["first spec", "second spec"]))
    def edit_the_spec(self, spec):
        self.edit(body=spec)

    @rule(autonomy=st.sampled_from(["supervised", "supervised", "autonomous/pr"]))
    def edit_the_autonomy(self, autonomy):
        self.edit(autonomy=autonomy)

    @precondition(lambda self: not self.can_move())
    @rule(by_command=st.booleans())
    def reopen(self, by_command):
        self.edit(status="open/ready")
        self.attempts = 0
        if by_command:
            self.apply(results.Retried("an answer"))

    @precondition(lambda self: self.pending and self.state.stage in AT_WORK)
    @rule(result=st.sampled_from([results.Retried("an answer"), results.Closed("by hand")]))
    def run_a_command_meanwhile(self, result):
        """Another process moves the task, and then the work under way reports back."""
        self.state, _ = advance(self.state, result, Policy())
        self.state, _ = advance(self.state, results.Recorded(), Policy())
        self.edit(status=STATUS_AT[self.state.stage])
        self.attempts = 0
        self.step(may_wait=False)
        assert self.pending is None, "the late result sets nothing going"

    @precondition(lambda self: self.pending)
    @rule(after_the_work=st.booleans(), new_command=st.booleans(), commit_by_hand=st.booleans())
    def crash(self, after_the_work, new_command, commit_by_hand):
        if after_the_work and self.state.stage in EDITING:
            self.call_agent(self.state.stage, may_wait=False)
        self.pending, self.calls = None, 0
        if new_command:
            self.command = f"test {next(self.numbers)}"
        if commit_by_hand and self.content:
            self.commit()

    @precondition(can_move)
    @rule()
    def work_until_it_could_land(self):
        for _ in range(20):
            if self.can_move() and self.pending != Perform(Stage.LAND):
                self.step(may_wait=False)

    # What must hold.

    @invariant()
    def attempts_are_bounded(self):
        assert self.attempts <= self.policy.max_attempts
        assert self.calls <= self.policy.max_attempts * MOST_CALLS_PER_ATTEMPT

    def teardown(self):
        """Left alone, every task ends."""
        for _ in range(300):
            if not hasattr(self, "task") or not self.can_move():
                return
            self.step(may_wait=False)
            self.attempts_are_bounded()
        raise AssertionError(f"it is still at {self.state.stage}")


TestOneTask = OneTask.TestCase
TestOneTask.settings = settings(
    max_examples=400, stateful_step_count=25, derandomize=True, database=None, deadline=None
)


def test_every_result_has_a_row():
    kinds = [kind for kind in vars(results).values() if isinstance(kind, type) and issubclass(kind, results.Result)]
    without = {kind for kind in kinds if not any(issubclass(kind, row) for _, row, _ in TABLE)}
    assert without == {results.Result, results.Explained, results.Reran}


@pytest.mark.parametrize("stage", sorted(AT_REST))
def test_a_late_approval_means_nothing_to_a_task_at_rest(stage):
    state = TaskState(stage=stage)
    assert advance(state, results.Approved(Review(True)), Policy())[0] == state


def test_a_block_that_the_source_never_heard_of_is_written_again_with_no_new_attempt():
    state = TaskState(stage=Stage.BLOCKED, failures=3, recorded=False)
    assert advance(state, results.Picked(), Policy()) == (state, [Record()])


def test_only_a_task_that_is_at_the_land_stage_may_land():
    task = Task(id="a")
    evidence = Evidence("tip", task.digest)
    complete = dict.fromkeys(("checked", "verified", "weighed"), evidence)
    attempt = Attempt(task.digest, change="tip", built_for=task.digest, **complete)
    policy = Policy(reviewer=None)
    allowed = [stage for stage in Stage if not delivery.obstacle(task, TaskState(stage, attempt=attempt), policy)]
    assert allowed == [Stage.LAND]


def test_a_task_that_is_picked_from_an_old_listing_stays_done():
    state, _ = advance(TaskState(Stage.DONE), results.Picked(), Policy())
    assert advance(state, results.Withdrawn("it is closed", "closed/done"), Policy())[0].stage is Stage.DONE
