"""`node --test`, through a second reporter."""

from __future__ import annotations

from collections.abc import Iterable

from bucket_core import Reporting, TestResult, TestRunner

from .common import NESTED, intercept, own_reports
from .jest import preload

# Node wants one destination for each reporter, and shows nothing of its own once a reporter is named.
SCRIPT = f"""
case " $* " in *-permission" "*) NODE_OPTIONS=$BUCKET_NODE_OPTIONS exec node "$@";; esac
case " $* " in *" --test "*) ;; *) exec node "$@";; esac
case $(node --version) in
  v1[0-79].*|v18.?.*|v18.1[0-8].*) exec node "$@";;
  v18.*|v2[0-2].*) shown=tap;;
  *) shown=spec;;
esac
[ -z "${NESTED}" ] || exec node "$@"
case "$* $NODE_OPTIONS" in
  *--test-reporter-destination*) ;;
  *--test-reporter*) case $NODE_OPTIONS in *--test-reporter*) exec node "$@";; esac
    set -- --test-reporter-destination=stdout "$@";;
  *) set -- --test-reporter=$shown --test-reporter-destination=stdout "$@";;
esac
export {NESTED}=node
exec node --test-reporter="$reports/node_modules/reporter.cjs" \\
  --test-reporter-destination="$reports/node-$$.report" "$@"
"""


class NodeTest(TestRunner):
    def prepare(self, reporting: Reporting) -> None:
        preload(reporting)
        intercept(reporting, "node", SCRIPT)

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        # A file that was left out ends at once, which Node takes for a pass.
        only = reporting.only
        return (test for test in own_reports(reporting, "node") if only is None or test.file in only)
