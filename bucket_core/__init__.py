"""Bucket's public API. Each name is imported on first use, so that a small command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.asking import build_plan as build_plan
    from .api.asking import draft_plan as draft_plan
    from .api.asking import last_build as last_build
    from .api.asking import resume_plan as resume_plan
    from .api.asking import revise_plan as revise_plan
    from .api.asking import save_follow_ups as save_follow_ups
    from .api.asking import save_plan_as_tasks as save_plan_as_tasks
    from .api.backlog import check_backlog as check_backlog
    from .api.backlog import list_tasks as list_tasks
    from .api.backlog import view_task as view_task
    from .api.history import land_task as land_task
    from .api.history import undo_task as undo_task
    from .api.logs import read_log as read_log
    from .api.planning import plan_tasks as plan_tasks
    from .api.pulls import list_pulls as list_pulls
    from .api.pulls import publish_pull as publish_pull
    from .api.pulls import reject_pull as reject_pull
    from .api.pulls import revise_pull as revise_pull
    from .api.pulls import show_pull as show_pull
    from .api.readiness import auto_define as auto_define
    from .api.readiness import define_task as define_task
    from .api.readiness import ensure_ready as ensure_ready
    from .api.reports import diff_task as diff_task
    from .api.reports import mark_read as mark_read
    from .api.reports import read_report as read_report
    from .api.reports import render_report as render_report
    from .api.review import keep_tasks as keep_tasks
    from .api.review import read_review as read_review
    from .api.running import diagnose as diagnose
    from .api.running import run_loop as run_loop
    from .api.runs import clean_up as clean_up
    from .api.runs import run_status as run_status
    from .api.runs import stop_run as stop_run
    from .api.setup import create_preset as create_preset
    from .api.setup import init_project as init_project
    from .api.tasks import close_task as close_task
    from .api.tasks import create_task as create_task
    from .api.tasks import retry_task as retry_task
    from .api.tasks import retry_tasks as retry_tasks
    from .attempt.local import LocalWorkers as LocalWorkers
    from .git.provided import copied_paths as copied_paths
    from .git.shell import log_path as log_path
    from .hookspecs import hookimpl as hookimpl
    from .hookspecs import hookspec as hookspec
    from .model.agent import AgentRequest as AgentRequest
    from .model.agent import AgentResult as AgentResult
    from .model.agent import Command as Command
    from .model.agent import Completed as Completed
    from .model.agent import Failure as Failure
    from .model.agent import Meters as Meters
    from .model.agent import Trial as Trial
    from .model.change import Change as Change
    from .model.change import ChangedFile as ChangedFile
    from .model.change import Objection as Objection
    from .model.config import Argv as Argv
    from .model.config import Config as Config
    from .model.config import Duration as Duration
    from .model.config import Lines as Lines
    from .model.config import Table as Table
    from .model.config import complaints as complaints
    from .model.events import AgentAction as AgentAction
    from .model.events import Event as Event
    from .model.events import Notice as Notice
    from .model.events import PhaseFinished as PhaseFinished
    from .model.events import PhaseStarted as PhaseStarted
    from .model.events import Planned as Planned
    from .model.events import RunFinished as RunFinished
    from .model.events import RunStarted as RunStarted
    from .model.events import TaskChanged as TaskChanged
    from .model.events import TaskFinished as TaskFinished
    from .model.forge import Proposal as Proposal
    from .model.forge import PullState as PullState
    from .model.job import Job as Job
    from .model.job import Question as Question
    from .model.job import Workers as Workers
    from .model.report import Report as Report
    from .model.report import TaskReport as TaskReport
    from .model.reruns import Reruns as Reruns
    from .model.results import Result as Result
    from .model.setup import KnownAgent as KnownAgent
    from .model.setup import Setup as Setup
    from .model.task import BLOCKED as BLOCKED
    from .model.task import DONE as DONE
    from .model.task import DRAFT as DRAFT
    from .model.task import PARKED as PARKED
    from .model.task import READY as READY
    from .model.task import Finding as Finding
    from .model.task import Gap as Gap
    from .model.task import Problem as Problem
    from .model.task import Task as Task
    from .model.task import TaskUpdate as TaskUpdate
    from .model.testing import CommandRun as CommandRun
    from .model.testing import Reporting as Reporting
    from .model.testing import Selection as Selection
    from .model.testing import TestResult as TestResult
    from .model.testing import TestRunner as TestRunner
    from .project.load import Project as Project
    from .project.load import open_project as open_project
    from .rules.spec import Spec as Spec
    from .system.child import run_helper as run_helper
    from .system.errors import BucketError as BucketError
    from .system.errors import Halt as Halt
    from .system.errors import Interrupted as Interrupted
    from .system.errors import Unavailable as Unavailable
    from .system.files import admin_dir as admin_dir
    from .system.files import append_private as append_private
    from .system.files import private_dir as private_dir
    from .system.files import try_lock as try_lock
    from .system.files import write_atomic as write_atomic
    from .system.git import Git as Git
    from .system.git import is_ignored as is_ignored
    from .system.globs import matches as matches
    from .system.text import abridged as abridged
    from .system.text import duration as duration
    from .system.text import listing as listing
    from .system.text import money as money
    from .system.text import one_line as one_line
    from .system.text import printable as printable
    from .system.text import safe_name as safe_name
    from .system.text import slugify as slugify
    from .system.text import visible as visible

_HOMES = {
    "api.asking": "build_plan draft_plan last_build resume_plan revise_plan save_follow_ups save_plan_as_tasks",
    "api.backlog": "check_backlog list_tasks view_task",
    "api.history": "land_task undo_task",
    "api.logs": "read_log",
    "api.planning": "plan_tasks",
    "api.pulls": "list_pulls publish_pull reject_pull revise_pull show_pull",
    "api.readiness": "auto_define define_task ensure_ready",
    "api.reports": "diff_task mark_read read_report render_report",
    "api.review": "keep_tasks read_review",
    "api.running": "diagnose run_loop",
    "api.runs": "clean_up run_status stop_run",
    "api.setup": "create_preset init_project",
    "api.tasks": "close_task create_task retry_task retry_tasks",
    "attempt.local": "LocalWorkers",
    "git.provided": "copied_paths",
    "git.shell": "log_path",
    "hookspecs": "hookimpl hookspec",
    "model.agent": "AgentRequest AgentResult Command Completed Failure Meters Trial",
    "model.change": "Change ChangedFile Objection",
    "model.config": "Argv Config Duration Lines Table complaints",
    "model.events": (
        "AgentAction Event Notice PhaseFinished PhaseStarted Planned RunFinished RunStarted TaskChanged TaskFinished"
    ),
    "model.forge": "Proposal PullState",
    "model.job": "Job Question Workers",
    "model.report": "Report TaskReport",
    "model.reruns": "Reruns",
    "model.results": "Result",
    "model.setup": "KnownAgent Setup",
    "model.task": "BLOCKED DONE DRAFT PARKED READY Finding Gap Problem Task TaskUpdate",
    "model.testing": "CommandRun Reporting Selection TestResult TestRunner",
    "project.load": "Project open_project",
    "rules.spec": "Spec",
    "system.child": "run_helper",
    "system.errors": "BucketError Halt Interrupted Unavailable",
    "system.files": "admin_dir append_private private_dir try_lock write_atomic",
    "system.git": "Git is_ignored",
    "system.globs": "matches",
    "system.text": "abridged duration listing money one_line printable safe_name slugify visible",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
        return globals()[name]
