"""Green that was bought by editing the tests does not land. `docs/proof.md` describes the three checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Change, Config, Objection, Reruns


@hookimpl
def bucket_check_change(config: Config, change: Change, reruns: Reruns) -> list[Objection]:
    from .comparison import Comparison
    from .new_tests import own_checks_that_passed, proof_of
    from .old_tests import bought_by_edits
    from .which_ran import no_longer_run

    comparison = Comparison(config, change, reruns)
    bought = bought_by_edits(comparison)
    return [
        *bought,
        *no_longer_run(comparison, all_still_pass=not bought),
        *proof_of(comparison, bought),
        *own_checks_that_passed(comparison),
    ]
