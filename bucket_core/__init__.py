"""Bucket's public API. Each name is imported on first use, so that a small command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent import AgentRequest as AgentRequest
    from .agent import AgentResult as AgentResult
    from .agent import Command as Command
    from .agent import Completed as Completed
    from .agent import Failure as Failure
    from .backlog.spec import Spec as Spec
    from .engine.bench import Bench as Bench
    from .engine.bench import log_path as log_path
    from .engine.job import Job as Job
    from .engine.job import Step as Step
    from .engine.job import Workers as Workers
    from .engine.loop import run_loop as run_loop
    from .engine.report import Report as Report
    from .engine.report import TaskReport as TaskReport
    from .errors import BucketError as BucketError
    from .errors import Halt as Halt
    from .errors import Interrupted as Interrupted
    from .events import AgentAction as AgentAction
    from .events import Event as Event
    from .events import Notice as Notice
    from .events import PhaseFinished as PhaseFinished
    from .events import PhaseStarted as PhaseStarted
    from .events import Planned as Planned
    from .events import RunFinished as RunFinished
    from .events import RunStarted as RunStarted
    from .events import TaskFinished as TaskFinished
    from .forge import Proposal as Proposal
    from .forge import PullState as PullState
    from .hookspecs import hookimpl as hookimpl
    from .model import BLOCKED as BLOCKED
    from .model import DONE as DONE
    from .model import DRAFT as DRAFT
    from .model import PARKED as PARKED
    from .model import READY as READY
    from .model import Finding as Finding
    from .model import Gap as Gap
    from .model import Problem as Problem
    from .model import Task as Task
    from .model import TaskUpdate as TaskUpdate
    from .project.config import Argv as Argv
    from .project.config import Config as Config
    from .project.config import Duration as Duration
    from .project.config import Lines as Lines
    from .project.config import Table as Table
    from .project.config import complaints as complaints
    from .project.opening import open_project as open_project
    from .repo.git import Git as Git
    from .repo.git import admin_dir as admin_dir
    from .system.files import append_private as append_private
    from .system.files import private_dir as private_dir
    from .system.files import try_lock as try_lock
    from .system.files import write_atomic as write_atomic
    from .system.text import abridged as abridged
    from .system.text import duration as duration
    from .system.text import money as money
    from .system.text import one_line as one_line
    from .system.text import printable as printable
    from .system.text import safe_name as safe_name
    from .system.text import slugify as slugify

_HOMES = {
    "agent": "AgentRequest AgentResult Command Completed Failure",
    "backlog.spec": "Spec",
    "engine.bench": "Bench log_path",
    "engine.job": "Job Step Workers",
    "engine.loop": "run_loop",
    "engine.report": "Report TaskReport",
    "errors": "BucketError Halt Interrupted",
    "events": "AgentAction Event Notice PhaseFinished PhaseStarted Planned RunFinished RunStarted TaskFinished",
    "forge": "Proposal PullState",
    "hookspecs": "hookimpl",
    "model": "BLOCKED DONE DRAFT PARKED READY Finding Gap Problem Task TaskUpdate",
    "project.config": "Argv Config Duration Lines Table complaints",
    "project.opening": "open_project",
    "repo.git": "Git admin_dir",
    "system.files": "append_private private_dir try_lock write_atomic",
    "system.text": "abridged duration money one_line printable safe_name slugify",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
