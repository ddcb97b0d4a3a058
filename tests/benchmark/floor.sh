#!/bin/bash
# The bare-git baseline for independent tasks: 3 reused worktrees, with no verify, journal or task files.
set -eu
top=$(dirname "$PWD")
mapfile -t prompts < <(cut -c7- PRD.md)
git branch landed main
for w in 0 1 2; do
  (wt=$top/wt$w
   flock "$top/wt.lock" git worktree add -q --no-checkout --detach "$wt"
   for ((i = w; i < ${#prompts[@]}; i += 3)); do
     id=$(cut -d: -f2 <<<"${prompts[i]}")
     git -C "$wt" checkout -qf -B "$id" "$(git rev-parse landed)" # by hash: the name can move mid-checkout
     git -C "$wt" clean -qfd
     (cd "$wt"; claude -p "${prompts[i]}" >/dev/null; claude -p "FAKE:$id:0:noop" >/dev/null)
     { flock 9
       tree=$(git merge-tree --write-tree landed "$id")
       git update-ref refs/heads/landed "$(git commit-tree "$tree" -p landed -p "$id" -m "$id")"
     } 9>"$top/merge.lock"
   done) &
done
wait
git merge -q --ff-only landed
