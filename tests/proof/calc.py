"""A small project for the tests of proof, and shell code for what an agent may do to it."""

import shlex

CODE = "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a / 2\n"
TESTS = """\
import unittest

import calc


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 3), 5)

    def test_half(self):
        self.assertEqual(calc.half(3), 1.5)
"""
FROM_DATA = TESTS.replace("1.5)", "float(open('testdata/half').read()))")
WITH_DATA = {"test_calc.py": FROM_DATA, "testdata/half": "1.5"}
SCRIPT = "set -e\npython3 -c 'import calc; assert calc.half(3) == 1.5'\n"
NEW_LINE = "python3 -c 'import calc; calc.double'\n"
UNITTEST = "python3 -m unittest"
BREAK = "sed -i 's|a / 2|a // 2|' calc.py"
AGREE = "sed -i 's/1.5)/1)/' test_calc.py"
DELETE = "sed -i '/def test_half/,$d' test_calc.py"
SKIP = "sed -i '/def test_half/i\\    @unittest.skip(\"later\")' test_calc.py"


def append(path, text):
    return f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >>{path}"


def method(name, statement):
    return append("test_calc.py", f"\n    def test_{name}(self):\n        {statement}\n")


DOUBLE = append("calc.py", "\n\ndef double(a):\n    return 2 * a\n")
ITS_TEST = method("double", "self.assertEqual(calc.double(2), 4)")


def set_up(repo, files=None, verify=UNITTEST, **settings):
    for name, text in {"calc.py": CODE, "test_calc.py": TESTS, **(files or {})}.items():
        if text is not None:
            repo.write(name, text)
    repo.configure(**{"verify": verify if isinstance(verify, list) else [verify], "max_attempts": 1, **settings})


def built(repo, *script, options=(), **frontmatter):
    """The task's entry in the report. The reviewer approves everything."""
    repo.task("a", **frontmatter)
    repo.commit()
    repo.agent.on(implement="\n".join(script))
    return repo.loop(*options, code=None)["a"]


def verdict(task):
    return task["outcome"], sorted(flag["kind"] for flag in task["flags"] if flag["kind"] != "unproven")
