"""`bucket review`: the report's items one by one, each settled with one key."""

from __future__ import annotations

import shutil
import sys
import textwrap
from dataclasses import replace

import click

from ..api.logs import read_log
from ..api.reports import render_report
from ..api.review import Review, ReviewItem, find_entry, keep_tasks, note_review, read_review
from ..model.report import READY_TO_RUN, Outcome
from ..project.load import Project, open_project
from ..system.errors import BucketError
from ..system.text import abridged, one_line, printable
from .deciding import DECISIONS, Decision
from .morning import show_diff
from .options import complete_ids
from .output import page, say, say_styled
from .typing_in import read_answer, single_keys

DIFF, LOG, SKIP, BACK, KEEP_REST, QUIT = "d", "o", "s", "b", "K", "q"


@click.command()
@click.argument("names", metavar="[ID]...", nargs=-1, shell_complete=complete_ids)
def review(names: tuple[str, ...]) -> None:
    """Go through what needs you and what has landed, and settle each with one key. You can leave, and go on later.

    Example: bucket review
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BucketError("`bucket review` needs a terminal. `bucket report` gives the command for each of its items.")
    Walk(open_project(), names).go()


def _version(item: ReviewItem) -> object:
    return item.task.outcome, item.task.finished, item.task.commit, item.tip


def _prompt(item: ReviewItem, keys: dict[str, str]) -> str:
    """It names the task again, since the top of a long item may have scrolled away. No key is parted from its word."""
    kinds = ", ".join(dict.fromkeys(flag["kind"] for flag in item.task.flags))
    name = one_line(f"{item.task.id} ({kinds})" if kinds else item.task.id)
    choices = "  ".join(f"[{key}] {word}".replace(" ", "\0") for key, word in keys.items())
    lines = textwrap.wrap(choices, shutil.get_terminal_size().columns, break_long_words=False)
    return click.style(f"{name}:", bold=True) + "\n" + "\n".join(lines).replace("\0", " ") + "\n"


class Walk:
    def __init__(self, project: Project, names: tuple[str, ...]) -> None:
        self.project, self.is_of_named = project, bool(names)
        self._read()
        named = [find_entry(project, self.review.report, name) for name in names]
        if idle := [task for task in named if task.id not in self.items]:
            raise BucketError(f"there is nothing to decide about {idle[0].id}: {idle[0].reason}")
        self.ids = [task.id for task in named] or self._unsettled()
        self.place = 0

    def go(self) -> None:
        self._say_what_has_no_key()
        if not self.ids:
            say("Nothing to review.")
        as_begun = self.review
        if not self.is_of_named:
            note_review(self.project, as_begun, is_finished=False)
        while self.place < len(self.ids) and self._visit():
            pass
        left = [name for name in self._unsettled() if name in self.ids or not self.is_of_named]
        if not left and not self.is_of_named:
            note_review(self.project, as_begun, is_finished=True)
        if self.ids:
            say(f"\n{len(left)} left. To go on: bucket review" if left else "\nAll are settled.")
        if ready := sum(task.reason == READY_TO_RUN for task in self.review.report.having(Outcome.WAITING)):
            say(f"{ready} ready to run: bucket loop")

    def _unsettled(self) -> list[str]:
        return [item.task.id for item in self.review.items if not item.task.settled]

    def _say_what_has_no_key(self) -> None:
        report = self.review.report
        if report.stopped == "halted":
            say(f"Run {report.run} halted: {abridged(report.reason)}")
        for halt in report.earlier_halts:
            say(f"Run {halt['run']} halted: {abridged(halt['reason'])}")
        for text in [*report.problems, *(f"Note: {notice}" for notice in report.notices)]:
            say(one_line(text, 1200))

    def _read(self) -> None:
        self.review: Review = read_review(self.project, everything=self.is_of_named)
        self.items = {item.task.id: item for item in self.review.items}

    def _read_again(self) -> None:
        """A decision on one task may block others, and a run may be going on."""
        self._read()
        if not self.is_of_named:
            self.ids = list(dict.fromkeys([*self.ids, *self._unsettled()]))

    def _visit(self) -> bool:
        """Show the current item until a key leads away from it. False to quit."""
        if not (item := self.items.get(self.ids[self.place])):
            self.place += 1
            return True
        keys, is_shown = self._keys_for(item), False
        while True:
            with single_keys() as read_key:
                if not is_shown:
                    self._show(item)
                say_styled(_prompt(item, keys))
                is_shown, key = True, read_key() or QUIT
            if key == QUIT:
                return False
            if key not in keys:
                say(f"`{key}` does nothing here.")
                continue
            try:
                if self._press(key, item):
                    return True
            except BucketError as error:
                say_styled(click.style(printable(str(error)), fg="red") + "\n")
                self._read_again()
                if not self._is_as_shown(item):
                    return True

    def _is_as_shown(self, item: ReviewItem) -> bool:
        now = self.items.get(item.task.id)
        return now is not None and _version(now) == _version(item)

    def _keys_for(self, item: ReviewItem) -> dict[str, str]:
        keys = {DIFF: "diff"} if item.tip or item.task.files or item.task.outcome == Outcome.MERGED else {}
        keys |= {DECISIONS[action].key: action for action in item.actions}
        if item.task.outcome != Outcome.MERGED:
            keys[DECISIONS["keep"].key] = "keep it aside"
        if len(rest := self._clean_rest()) > 1:
            keys[KEEP_REST] = f"keep these {len(rest)} without flags"
        keys |= {LOG: "log", SKIP: "skip"}
        return keys | ({BACK: "back"} if self._earlier() is not None else {}) | {QUIT: "quit"}

    def _clean_rest(self) -> list[str]:
        """The current item and those after it that have landed without a flag. None, unless it is one of them."""
        clean = {task.id for task in self.review.report.clean if not task.settled}
        return [name for name in self.ids[self.place :] if name in clean] if self.ids[self.place] in clean else []

    def _earlier(self) -> int | None:
        return next((place for place in reversed(range(self.place)) if self.items.get(self.ids[place])), None)

    def _show(self, item: ReviewItem) -> None:
        say_styled(click.style(f"\n── {self.place + 1} of {len(self.ids)} ".ljust(60, "─"), dim=True) + "\n")
        task = replace(item.task, next=None, alternatives=[]) if len(item.actions) > 1 else item.task
        say_styled(render_report(self.project, replace(self.review.report, tasks=[task]), "tasks") + "\n")

    def _press(self, key: str, item: ReviewItem) -> bool:
        """True if there is another item to show, or this one anew."""
        if key == DIFF:
            show_diff(self.project, item.task.id)
        elif key == LOG:
            page(read_log(self.project, item.task.id))
        elif key == SKIP:
            self.place += 1
        elif key == BACK:
            self.place = self._earlier() or 0
        elif key == KEEP_REST:
            self._keep_clean_rest()
        else:
            return self._decide(next(decision for decision in DECISIONS.values() if decision.key == key), item)
        return key not in (DIFF, LOG)

    def _keep_clean_rest(self) -> None:
        offered = [item for name in self._clean_rest() if (item := self.items.get(name))]
        self._read_again()
        rest = [item.task.id for item in offered if self._is_as_shown(item)]
        keep_tasks(self.project, rest)
        say(f"{len(rest)} kept.")
        self.ids[self.place :] = [*rest, *(name for name in self.ids[self.place :] if name not in rest)]
        self.place += len(rest)
        self._read_again()

    def _decide(self, decision: Decision, item: ReviewItem) -> bool:
        try:
            words = read_answer(decision.question) if decision.question else ""
            self._read_again()
            if not self._is_as_shown(item):
                say(f"{item.task.id} has changed since it was shown, so nothing was done.")
                return True
            outcome = decision.act(self.project, item.task, words)
        except click.Abort:
            say("Nothing was done.")
            return False
        say_styled(click.style(printable(f"{item.task.id}: {outcome}"), fg="green") + "\n")
        self.place += 1
        self._read_again()
        return True
