"""Holding each plugin to its contract, so that a fault is laid at the right door."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple

import pluggy

from ..system.errors import BucketError, Interrupted, Unavailable

CULPRIT = "_bucket_plugin"
LEFT_OUT: ContextVar[Collection[pluggy.HookImpl]] = ContextVar("left_out", default=())
"""Implementations that are not to answer this call. Pluggy can leave out only a whole plugin, with its wrappers."""


class PluginError(BucketError):
    """A plugin cannot be loaded, or has broken its contract."""


class PluginFailed(PluginError):
    """A hook raised an exception. It may work the next time."""

    hook = ""


def may_pass(error: BaseException) -> bool:
    """Whether a plugin, such as a source that is out of reach, has failed in a way that may concern one task alone."""
    return isinstance(error, PluginFailed | Unavailable) or type(error) is BucketError


class Returns(NamedTuple):
    """What one plugin must return from a hook."""

    kind: Any = object
    item: Any = None
    """For a list, the type of its items."""

    def fault(self, answer: object) -> str:
        if self.item and isinstance(answer, list | tuple):
            wrong = [type(entry).__name__ for entry in answer if not isinstance(entry, self.item)]
            return f"returned a list with {wrong[0]}, not {_name(self.item)}" if wrong else ""
        if isinstance(answer, self.kind):
            return ""
        return f"returned {type(answer).__name__}, but must return {_name(self.kind)}"

    def fault_among(self, answers: object) -> str:
        """For a collected hook, whose result is a list with one answer per plugin."""
        if not isinstance(answers, list | tuple):
            return f"returned {type(answers).__name__}, but a wrapper must return the list of every plugin's answers"
        return next(filter(None, (self.fault(answer) for answer in answers if answer is not None)), "")


def _name(kind: Any) -> str:
    return str(getattr(kind, "__name__", kind))


def is_wrapper(impl: pluggy.HookImpl) -> bool:
    return impl.wrapper or impl.hookwrapper


def watch(impl: pluggy.HookImpl, hook: str, fault_in: Callable[[object], str]) -> None:
    """Have an implementation sign what it raises, and check what it returns. Wrappers still see the real exception."""
    function: Any = impl.function

    def checked(answer: object) -> object:
        if not impl.hookwrapper and (fault := fault_in(answer)):
            raise PluginError(f"plugin `{impl.plugin_name}`: {hook} {fault}")
        return answer

    @wraps(function)
    def plain(*arguments: object, **keywords: object) -> object:
        if impl in LEFT_OUT.get():
            return None
        with _signed(impl.plugin_name):
            return checked(function(*arguments, **keywords))

    @wraps(function)
    def wrapper(*arguments: object, **keywords: object) -> Generator[None, object, object]:
        with _signed(impl.plugin_name):
            return checked((yield from function(*arguments, **keywords)))

    impl.function = wrapper if is_wrapper(impl) else plain  # type: ignore[misc]


@contextmanager
def _signed(name: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        vars(error).setdefault(CULPRIT, name)  # the innermost plugin signs first
        raise


def failure(error: BaseException, hook: str, suspects: str) -> PluginFailed:
    """`suspects` are named if no plugin signed the error, as when pluggy itself refuses a wrapper."""
    from traceback import extract_tb

    frames = extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if frame.name == hook] or frames)[-1]
    name = getattr(error, CULPRIT, suspects)
    failed = PluginFailed(f"plugin `{name}` failed in {hook} ({frame.filename}:{frame.lineno}): {error!r}")
    failed.hook = hook
    return failed


@contextmanager
def blaming(hook: str, suspects: str) -> Iterator[None]:
    """Bucket's own errors pass, since they already say what to do."""
    try:
        yield
    except (BucketError, Interrupted, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise failure(error, hook, suspects) from error
