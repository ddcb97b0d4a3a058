"""Shows each commit of real repositories to the flag plugins, as if it were a task's work. See docs/morning.md."""

import argparse
from collections import Counter
from pathlib import Path

from bucket_core import BucketError, Change, Config, Git, Task
from bucket_core.git.merges import patch_with_renames
from bucket_core.rules.patches import files_in
from bucket_plugins.flags import CiConfig, LargeChange, NewDependencies, StrayFiles


def replay(folder, most):
    """Each commit with its subject and its flags. The task is blank, so nothing in a spec excuses a file."""
    config, git = Config(root=folder, state_dir=folder), Git(folder)
    for line in git("log", "--no-merges", "--min-parents=1", f"-{most}", "--format=%H %P %s").split("\n"):
        commit, parent, subject = line.split(" ", 2)
        try:
            patch, paths = patch_with_renames(git, parent, commit), git.changed(parent, commit)
        except BucketError:  # a partial clone lacks one of its files
            continue
        change = Change(Task(id="work"), paths, patch, base=parent, commit=commit, files=files_in(patch))
        plugins = (StrayFiles(), LargeChange(), NewDependencies())
        flags = [flag for plugin in plugins for flag in plugin.bucket_check_change(config, change)]
        yield commit, subject, flags + CiConfig().bucket_check_change(change)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--show", default="stray-files", help="the kind of flag to list")
    options, counts = parser.parse_args(), Counter()
    for folder in options.repositories:
        for commit, subject, flags in replay(folder.resolve(), options.commits):
            counts.update(["commits", *(flag.kind for flag in flags)])
            for flag in flags:
                if flag.kind == options.show:
                    print(f"{folder} {commit[:10]} {subject[:60]}\n    {flag.reason}")
    print(dict(counts))


if __name__ == "__main__":
    main()
