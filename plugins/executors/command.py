"""Any program as an agent: the prompt on stdin, the reply on stdout."""

from __future__ import annotations

from pydantic import Field

from bucket_core import AgentRequest, AgentResult, Argv, Config, Failure, Finding, Meters, Table, hookimpl

from .common import installed

RATE_LIMITED = 75


class Settings(Table):
    run: Argv = Field(min_length=1)


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"command": Settings}


@hookimpl
def bucket_check(config: Config) -> list[Finding]:
    return (
        []
        if config.wrap or config.workers
        else [installed(config.table(Settings).run, "correct `run` under [command]")]
    )


@hookimpl
def bucket_meters() -> Meters:
    return Meters()


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    argv = config.table(Settings).run
    done = request.run(argv, stdin=request.prompt, env={"BUCKET_MODEL": request.model})
    if done.code == RATE_LIMITED:
        return AgentResult(ok=False, failure=Failure.LIMIT, text=done.stdout)
    return done.failure(argv[0]) if done.code or done.timed_out else AgentResult(ok=True, text=done.stdout)
