"""Delivering events to listeners, none of which can hold up the run or one another."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import pluggy

from ..hookspecs import hookimpl
from ..model.events import AgentAction, Event, Notice, PhaseFinished, PhaseStarted, Planned, TaskChanged, TaskFinished
from ..project.blame import CULPRIT, is_wrapper
from ..project.plugins import Plugins
from ..system.errors import Halt, Interrupted

PATIENCE = 0.5
"""Seconds after an event for which later listeners wait for an earlier one."""
NAP = 0.05
"""Seconds for which events gather, since waking every listener for each costs more than handling it."""
GRACE = 2.0
"""Seconds after the end for which a listener that is behind still gets every event."""
LONGEST_WAIT = 10.0
"""Seconds after which it gets only the last event, if it is moving at all."""
LONGEST_BACKLOG = 10_000
PROGRESS = (Planned, PhaseStarted, AgentAction, PhaseFinished)
"""What a listener that is far behind can do without."""


class _Mailbox:
    """A thread that handles events in order."""

    def __init__(self, name: str, handle: Callable[[Event], None], nap: float = 0) -> None:
        self.name, self.handle, self.nap = name, handle, nap
        self._awaited = threading.Event()
        self.skipped: tuple[type[Event], ...] = ()
        self.last_handled = 0.0
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._unhandled = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, daemon=True).start()

    def post(self, event: Event) -> bool:
        """True if there was nothing ahead of it."""
        with self._changed:
            if self._unhandled < LONGEST_BACKLOG or not isinstance(event, PROGRESS):
                self._unhandled += 1
                self._events.put(event)
            return self._unhandled == 1

    def wait(self, seconds: float) -> bool:
        """True if it has caught up."""
        self._awaited.set()
        with self._changed:
            return self._changed.wait_for(lambda: not self._unhandled, max(seconds, 0))

    def close(self) -> None:
        self._events.put(None)

    def _serve(self) -> None:
        while event := self._events.get():
            if not isinstance(event, self.skipped):
                self.handle(event)
                self.last_handled = time.monotonic()
            with self._changed:
                self._unhandled -= 1
                self._changed.notify_all()
            if self.nap and self._events.empty():
                self._awaited.wait(self.nap)


class _Relay:
    """A plugin that stands in for one implementation of the hook."""

    def __init__(self, function: Callable[[Event], object]) -> None:
        self.bucket_event = function


class EventBus:
    """One thread calls the hook through pluggy, wrappers and all. Each listener's part runs in a thread of its own."""

    def __init__(self, plugins: Plugins, record: Callable[[Event], None], aborting: threading.Event) -> None:
        self.plugins, self.record, self.aborting = plugins, record, aborting
        self._relays = pluggy.PluginManager("bucket")
        self._mailboxes: list[_Mailbox] = []
        """That of the hook first, and then the listeners'. Empty until there is an event."""
        self._faulty: set[str] = set()
        self._relayed: set[str] = set()
        self._lock = threading.Lock()

    def emit(self, event: Event) -> None:
        with self._lock:
            with suppress(Halt, Interrupted):  # on a full disk the news must still get out
                self.record(event)
            if not self._mailboxes:
                self._open()
            self._mailboxes[0].post(event)

    def catch_up(self) -> None:
        """Give the listeners a moment, so that a fault in one still makes the report."""
        deadline = time.monotonic() + PATIENCE
        for mailbox in self._mailboxes:
            mailbox.wait(deadline - time.monotonic())

    def close(self) -> None:
        started = time.monotonic()
        for mailbox in self._wait(self._mailboxes, started + GRACE):
            mailbox.skipped = PROGRESS
        behind = self._wait(self._mailboxes, started + LONGEST_WAIT)
        for mailbox in behind:
            mailbox.skipped = (*PROGRESS, TaskChanged, TaskFinished, Notice)
        self._wait([mailbox for mailbox in behind if mailbox.last_handled > started], started + 2 * LONGEST_WAIT)
        if slow := [f"`{mailbox.name}`" for mailbox in self._mailboxes[1:] if mailbox.skipped]:
            self.emit(Notice(f"plugin {', '.join(slow)} is slow in bucket_event, so it may have missed events"))
        # This notice, and that of a listener which failed at the last event.
        self._wait([mailbox for mailbox in self._mailboxes if not mailbox.skipped], time.monotonic() + PATIENCE)
        for mailbox in self._mailboxes:
            mailbox.close()

    def _wait(self, mailboxes: list[_Mailbox], deadline: float) -> list[_Mailbox]:
        """Returns those that are still behind. A run that is told to stop now waits only a moment."""
        for mailbox in mailboxes:
            while not mailbox.wait(min(deadline - time.monotonic(), PATIENCE)):
                if time.monotonic() >= deadline or self.aborting.is_set():
                    break
        return [mailbox for mailbox in mailboxes if not mailbox.wait(0)]

    def _open(self) -> None:
        self._mailboxes.append(_Mailbox("", self._call_hook, NAP))
        impls = self.plugins.implementations("bucket_event")
        # Listeners run side by side, unless a plugin has asked for an order.
        in_order = any(is_wrapper(impl) or impl.tryfirst or impl.trylast for impl in impls)
        for impl in reversed(impls):  # pluggy calls the last one first
            relay = _wrapper_relay(impl) if is_wrapper(impl) else self._listener_relay(impl, in_order)
            marked = hookimpl(wrapper=impl.wrapper, hookwrapper=impl.hookwrapper)(relay)
            self._relays.register(_Relay(marked), f"{impl.plugin_name} {id(impl)}")

    def _call_hook(self, event: Event) -> None:
        self._relayed.clear()
        self._call_relays(event)

    def _call_relays(self, event: Event) -> None:
        try:
            if self._relays.get_plugins():
                self._relays.hook.bucket_event(event=event)
        except BaseException as error:  # only a wrapper can raise here; it is dropped, so that the others hear
            caller = self._relays.hook.bucket_event
            wrappers = [impl.plugin_name for impl in caller.get_hookimpls() if is_wrapper(impl)]
            signed = [name for name in wrappers if name.rpartition(" ")[0] == getattr(error, CULPRIT, None)]
            for name in signed or wrappers:
                self._relays.unregister(name=name)
                self._blame(name.rpartition(" ")[0], error)
            if wrappers and not self._relayed:
                self._call_relays(event)

    def _listener_relay(self, impl: pluggy.HookImpl, in_order: bool) -> Callable[[Event], None]:
        def hear(event: Event) -> None:
            try:
                _call(impl, event)
            except BaseException as error:
                self._blame(impl.plugin_name, error)

        def relay(event: Event) -> None:
            self._relayed.add(impl.plugin_name)
            if mailbox.post(event) and in_order:
                mailbox.wait(min(event.time + PATIENCE - time.time(), PATIENCE))

        mailbox = _Mailbox(impl.plugin_name, hear)
        self._mailboxes.append(mailbox)
        return relay

    def _blame(self, name: str, error: BaseException) -> None:
        if name not in self._faulty:
            self._faulty.add(name)
            self.emit(Notice(f"plugin `{name}` failed in bucket_event: {error!r}"))


def _call(impl: pluggy.HookImpl, event: Event) -> Any:
    return impl.function(event) if "event" in (*impl.argnames, *impl.kwargnames) else impl.function()


def _wrapper_relay(impl: pluggy.HookImpl) -> Callable[[Event], Generator[None, object, object]]:
    def relay(event: Event) -> Generator[None, object, object]:
        return (yield from _call(impl, event))

    return relay
