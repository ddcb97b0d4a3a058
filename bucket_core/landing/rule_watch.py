"""Reading the config again during a run. What is tightened applies at once, and nothing else does."""

from __future__ import annotations

import threading

from ..git.base import Base, Refused
from ..git.host import Host
from ..model.config import Config
from ..project.rule_files import Reader, Settings, as_config, as_written, in_checkout, in_commit, versions_of
from ..rules.strictness import RULES, tightened, without_retired_checks
from ..system.errors import BucketError, Halt


class RuleWatch:
    """An agent that is not confined can write to the checkout, so a looser file there proves nothing."""

    def __init__(self, host: Host, base: Base) -> None:
        self.host, self.project, self.base = host, host.project, base
        self._in_checkout, self._on_base = host.project.written, None
        self._lock = threading.Lock()
        if base.find_tip():
            try:
                self._on_base = as_written(in_commit(base.git, base.ref), self.project.overrides)
            except BucketError:  # an uncommitted edit has put it right
                self._on_base = None

    def current(self) -> Config:
        """Also sets it as the project's. Raises `Refused` for as long as a file cannot be read."""
        with self._lock:
            try:
                self._in_checkout = self._follow(in_checkout(self.project.config.root), self._in_checkout)
                if self._on_base is not None:
                    self._on_base = self._follow(in_commit(self.base.git, self.base.ref), self._on_base, committed=True)
            except Halt:
                raise
            except (BucketError, OSError) as error:
                raise Refused(f"the rules cannot be read: {error}") from None
            return self.project.config

    def _follow(self, read: Reader, last: Settings | None, committed: bool = False) -> Settings | None:
        config, now = self.project.config, as_written(read, self.project.overrides)
        if now is None or now == last:
            return last
        after = as_config(now, config)
        before = as_config(last or {}, config)
        stricter = tightened(config, before, after)
        if not committed and not self.base.at_home():
            _, on_base, at_fork = versions_of(self.base.git, self.base.ref, self.project.overrides)
            stricter = without_retired_checks(stricter, as_config(at_fork, config), as_config(on_base, config))
        new_presets = set(after.preset) - set(config.preset)
        enabled_plugins = set(before.disable_plugins) - set(after.disable_plugins)
        if new_presets or enabled_plugins or (stricter.sandbox, stricter.wrap) != (config.sandbox, config.wrap):
            raise Halt(
                "bucket.toml now asks for a plugin or a sandbox that this run lacks. Run the same command again."
            )
        self.project.config = without_retired_checks(stricter, before, after) if committed else stricter
        if applied := [key for key in RULES if getattr(self.project.config, key) != getattr(config, key)]:
            self.host.notice(f"bucket.toml changed, and this run now obeys its {', '.join(applied)}")
        elif not committed:
            self.host.notice("bucket.toml changed. Only stricter rules apply at once; the rest waits for the next run.")
        return now
