"""What `bucket ask` shows: the rung, the gate and the report."""

from __future__ import annotations

import shlex

from ..ask.plan import Anchor, Plan
from ..ask.state import Build, Rung
from ..system.text import abridged, one_line

RUNGS = {
    Rung.FULL: "full: buckets run side by side in worktrees, and each wave is verified before it lands",
    Rung.SEQUENTIAL: "sequential: one bucket at a time in this checkout, each verified and then committed",
    Rung.INLINE: "inline: one bucket at a time in this folder, without git, so nothing can be rolled back",
}
CONTRACT = """\
If you approve, Bucket builds all {count} buckets and asks nothing more. It halts only
if the work drifts from the anchor, if a decision comes up that the anchor cannot
settle, or if a failure outlasts one repair. Otherwise you next see its report."""


def _anchor(anchor: Anchor) -> list[str]:
    return ["Intent anchor", *(f"  {name.capitalize():<9} {one_line(text, 2000)}" for name, text in anchor), ""]


def gate_screen(plan: Plan, rung: Rung) -> str:
    lines, width = [*_anchor(plan.anchor), "Buckets"], max(len(bucket.id) for bucket in plan.buckets)
    for number, bucket in enumerate(plan.buckets, 1):
        needs = "proves the idea" if bucket.prover else f"after {', '.join(plan.needs(bucket))}"
        lines.append(f"  {number}. {bucket.id:<{width}}  {one_line(bucket.title, 2000)} ({needs})")
        lines.append(f"     {'':<{width}}    done: {one_line('; '.join(bucket.done), 10_000)}")
    waves = " | ".join(f"wave {number}: {', '.join(b.id for b in wave)}" for number, wave in enumerate(plan.waves))
    return "\n".join(
        [*lines, "", f"Order: {waves}", f"Rung: {RUNGS[rung]}", "", CONTRACT.format(count=len(plan.buckets))]
    )


def report_screen(build: Build) -> str:
    lines = [*_anchor(build.plan.anchor), "Progress"]
    for bucket in build.with_repairs.buckets:
        entry = build.entry(bucket.id)
        deviations = "; ".join(text for name, text in build.notes("DEVIATION") if name == bucket.id)
        lines.append(f"  {bucket.id} {one_line(bucket.title)}: done: {entry.done}")
        if entry.built or entry.done != "no" or entry.drift:
            lines.append(f"      built, the agent says: {entry.built or 'no account given'}")
            lines.append(f"      deviation: {deviations or 'none'}; drift: {entry.drift or 'on-anchor'}")
        if entry.done == "yes":
            lines.append(f"      checked by: {'; '.join([*entry.verified, 'the judge'])}")
    lines += ["", "Decisions", *([f"  {name}: {text}" for name, text in build.notes("DECISION")] or ["  none"])]
    if halt := build.halt:
        lines += ["", f"HALTED ({halt.kind}) at {halt.bucket}", *(f"  {line}" for line in halt.question.splitlines())]
        lines += [*(f"  worktree: {path}" for path in halt.worktrees), '  To go on: bucket ask --resume "your answer"']
        lines.append(f"  Or edit the plan, and approve it anew: bucket ask --plan {shlex.quote(str(build.file))}")
    elif not build.verdict:
        lines += ["", "Paused. To go on: bucket ask --resume"]
    lines += ["", f"Verdict: {build.verdict or 'none yet'}"]
    if build.rejected and build.verdict:
        lines += [f"  {line}" for line in abridged(build.review, 15, 15).splitlines()]
        lines.append('To have that put right, and the whole judged again: bucket ask --resume "your advice"')
    if follow_ups := build.all_follow_ups():
        lines += [
            "",
            "Follow-ups (to save them as drafts: bucket ask --save-follow-ups)",
            *(f"  {t}" for t in follow_ups),
        ]
    return "\n".join(lines)
