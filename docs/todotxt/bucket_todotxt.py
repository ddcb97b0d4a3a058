"""A Bucket source for todo.txt lines such as: Add a login page id:login after:db check:a user can log in"""

import re
from datetime import date

from bucket_core import DONE, READY, Config, Table, Task, hookimpl, write_atomic


class Settings(Table):
    file: str = "todo.txt"


def parse(line: str, file: str) -> Task | None:
    text, _, check = line.partition(" check:")
    if not (name := re.search(r"\bid:(\S+)", text)):
        return None
    title = re.sub(r"^x \S+ |\s+(id|after):\S+", "", text).strip()
    return Task(
        id=name[1],
        title=title,
        body=f"{title}\n\n## Acceptance criteria\n\n{check}",
        status=DONE if line.startswith("x ") else READY,
        depends_on=re.findall(r"\bafter:(\S+)", text),
        path=file,  # so that Bucket commits the file when it changes
    )


def lines(config: Config) -> list[str]:
    return (config.root / config.table(Settings).file).read_bytes().decode("utf-8-sig").splitlines(keepends=True)


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"todotxt": Settings}


@hookimpl
def bucket_task_paths(config: Config) -> list[str]:
    return [config.table(Settings).file]


@hookimpl
def bucket_list_tasks(config: Config) -> list[Task]:
    return [task for line in lines(config) if (task := parse(line, config.table(Settings).file))]


@hookimpl
def bucket_view_task(config: Config, task_id: str) -> Task | None:
    return next((task for task in bucket_list_tasks(config) if task.id == task_id), None)


@hookimpl
def bucket_close_task(config: Config, task: Task) -> bool:
    file = config.table(Settings).file

    def closed(line: str) -> str:
        found = parse(line, file)
        return f"x {date.today()} {line}" if found and found.id == task.id and not found.closed else line

    write_atomic(config.root / file, "".join(map(closed, lines(config))).encode())
    return True
