"""Reading what a person types: one key, or an answer with line editing and pasted paragraphs."""

from __future__ import annotations

import os
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from ..system.text import printable

if TYPE_CHECKING:
    from prompt_toolkit.key_binding import KeyPressEvent

END_OF_INPUT = "\x04"


def discard_typed_ahead() -> None:
    """What was typed while an agent worked cannot be an answer to something that had not been shown."""
    if sys.stdin.isatty():
        from prompt_toolkit.input import create_input
        from prompt_toolkit.input.typeahead import clear_typeahead

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(create_input())


@contextmanager
def single_keys() -> Iterator[Callable[[], str]]:
    """Gives a function that waits for a key, and returns nothing at the end of input.

    Only keys that are pressed within this context count, so none can act on something that had not been shown.
    """
    terminal = sys.stdin.fileno()
    usual = termios.tcgetattr(terminal)

    def read_key() -> str:
        while (typed := os.read(terminal, 4096).decode(errors="replace")) not in ("", END_OF_INPUT):
            if (
                len(key := typed.strip()) == 1 and key.isprintable()
            ):  # an arrow key or a paste comes as several characters
                return key
        return ""

    tty.setcbreak(terminal, termios.TCSAFLUSH)
    try:
        yield read_key
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, usual)


def read_answer(prompt: str) -> str:
    """Without a terminal, one line of stdin."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    from prompt_toolkit import PromptSession
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.output import create_output

    keys = KeyBindings()
    keys.add("c-m")(_enter)
    keys.add("c-j")(_enter)
    keys.add("escape", "c-m")(lambda event: event.current_buffer.insert_text("\n"))
    output = create_output(sys.stderr, always_prefer_tty=True)
    setattr(output, "enable_cpr", False)  # noqa: B010 (only menus need it, and a terminal that does not answer stalls)
    session = PromptSession[str](f"{prompt} ", key_bindings=keys, output=output)
    try:
        return printable(session.prompt()).strip()
    except (EOFError, KeyboardInterrupt):
        raise click.Abort from None


def _enter(event: KeyPressEvent) -> None:
    """A terminal that does not mark a paste sends its lines all at once, so more keys are waiting behind this one."""
    processor = event.app.key_processor
    processor.feed_multiple(event.app.input.read_keys())
    if processor.input_queue:
        event.current_buffer.insert_text("\n")
    else:
        event.current_buffer.validate_and_handle()
