"""A source made of three commands that exchange JSON: list, view and close."""

from __future__ import annotations

from typing import Any

from bucket_core import DONE, READY, Argv, BucketError, Config, Problem, Table, Task, hookimpl

from .program import parse_json, raising, run_program, task_or_problem

FIELDS = (
    *("id", "title", "body", "status", "autonomy", "depends_on", "priority", "parent", "executor"),
    *("verify", "changes_tests"),
)
PLAIN_STATUSES = {"open": READY, "ready": READY, "done": DONE, "closed": DONE}


class Settings(Table):
    list: Argv
    view: Argv
    close: Argv


class ShellSource:
    """No shell is involved: an id or a note is always one argument."""

    def command(self, config: Config, verb: str, *arguments: str) -> list[str]:
        if arguments and arguments[0].startswith("-"):
            raise BucketError(f"the id `{arguments[0]}` starts with a dash, so a command would take it for an option")
        return [*getattr(config.table(Settings), verb), *arguments]

    def fields(self, item: dict[str, Any]) -> dict[str, Any]:
        fields = {key: item.get(key) for key in FIELDS}
        fields["extra"] = {key: value for key, value in item.items() if key not in FIELDS}
        if isinstance(fields["depends_on"], str | int):
            fields["depends_on"] = [fields["depends_on"]]
        return fields | {"status": PLAIN_STATUSES.get(str(fields["status"]).lower(), fields["status"])}

    def _entries(self, config: Config, verb: str, *arguments: str) -> list[Task | Problem]:
        argv = self.command(config, verb, *arguments)
        reply = parse_json(run_program(config, argv), f"`{' '.join(argv)}`")
        if verb == "view" and not isinstance(reply, list):
            reply = [reply] if reply is not None else []
        if not isinstance(reply, list) or not all(isinstance(item, dict) for item in reply):
            raise BucketError(f"`{' '.join(argv)}` must print {'a list of objects' if verb == 'list' else 'an object'}")
        return [task_or_problem(f"task {item.get('id', n)}", self.fields(item)) for n, item in enumerate(reply, 1)]

    @hookimpl
    def bucket_config_tables(self) -> dict[str, type[Table]]:
        return {"shell": Settings}

    @hookimpl
    def bucket_list_tasks(self, config: Config) -> list[Task | Problem]:
        return self._entries(config, "list")

    @hookimpl
    def bucket_view_task(self, config: Config, task_id: str) -> Task | None:
        return next(map(raising, self._entries(config, "view", task_id)), None)

    @hookimpl
    def bucket_close_task(self, config: Config, task: Task, note: str) -> bool:
        current = self.bucket_view_task(config, task.id)
        if current and not current.closed:
            run_program(config, self.command(config, "close", task.id, note))
        return True
