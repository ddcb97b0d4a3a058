"""The demo's stand-in for an agent. It is a script that plays back fixed edits, not a model."""

import os
import re
import sys
import time
import tomllib
from pathlib import Path

TEST = """from unittest import TestCase

from {name} import {name}


class Test(TestCase):
    def test_{name}(self):
        self.assertEqual({call}, {expected!r})
"""


def main() -> None:
    name, role, readme = os.environ["BUCKET_TASK_ID"], os.environ["BUCKET_ROLE"], Path("README.md")
    script = tomllib.loads(Path(__file__).with_name("project.toml").read_text("utf-8"))["script"].get(name)
    sys.stdin.buffer.read()
    print(f"Stand-in agent (a script): {role} {name}", flush=True)
    time.sleep(0.6)  # long enough to watch the slots work side by side
    if not script:
        print("BLOCKED: The stand-in knows only the demo's own tasks. Set a real executor in bucket.toml.")
    elif role == "review":
        print("VERDICT: approve")
    elif role == "define":
        print(f"## Acceptance criteria\n\n- `{script['call']}` is `{script['expected']!r}`.")
    elif role == "resolve":
        readme.write_text(re.sub(r"^[<=>]{7}.*\n", "", readme.read_text(), flags=re.M))
    else:
        code = script.get(role, script["implement"])
        Path(f"{name}.py").write_text(f"{script.get('imports', '')}def {name}(text):\n    {code}\n")
        test = Path(f"test_{name}.py")
        if edit := script.get("edits_test"):
            test.write_text(test.read_text().replace(*edit))
        else:
            test.write_text(TEST.format(name=name, **script))
        if script.get("listed"):
            readme.write_text(f"{readme.read_text()}- `{name}`\n")


if __name__ == "__main__":
    main()
