"""Ctrl-C, a closed terminal and `bucket stop`."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..system.child import stopping_now
from ..system.control import Control, Stopped

STOP, STOP_NOW = signal.SIGUSR1, signal.SIGTERM


@contextmanager
def handling_signals(control: Control, notice: Callable[[str], None], gently: bool = True) -> Iterator[None]:
    """Python delivers signals only to its main thread, so a run in any other leaves them alone.

    With `gently`, the first Ctrl-C lets running tasks finish.
    """
    interrupts = 0

    def respond(now: bool, harder: str) -> None:
        control.stop(Stopped.INTERRUPTED, "stopped on request")
        if now:
            stopping_now.set()
            control.abort()
        if gently:
            notice("ending agents and saving their work" if now else f"finishing running tasks; {harder} ends them")

    def on_signal(number: int, _frame: object) -> None:
        nonlocal interrupts
        if number == signal.SIGINT:
            interrupts += 1
        now = number in (STOP_NOW, signal.SIGHUP) or interrupts > 1 or not gently
        harder = "Ctrl-C again" if interrupts else "`bucket stop --now`"
        # In a thread, because the code that was interrupted may hold a lock that this needs.
        threading.Thread(target=respond, args=(now, harder), daemon=True).start()

    numbers = [signal.SIGINT, STOP, STOP_NOW]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(stopping_now.clear)
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, on_signal))
        yield
