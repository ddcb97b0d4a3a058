"""Replies whose shapes were retyped from model replies in public repositories, with new sentences about a made-up
recipe app and some variations on those shapes. The labels are model-labelled.
"""

# Unconditional approvals. Notes may follow, but nothing has to change first.
APPROVALS = [
    "I read the diff and ran the suite. Scaling works for all three units.\n\nVERDICT: approve",
    "The importer now skips blank rows, as the task asks.\n\n---\n\n**VERDICT: APPROVE**\n\nNO FINDINGS",
    "## Review: shopping list export\n\n**Verdict: APPROVE**\n\nNothing here blocks the merge. Why:\n\n1. **Small surface.** Only `export.py` changes.\n2. **Covered.** Both formats have a test.",
    "## 4. Conclusion\n\n**Verdict: APPROVE**\n\nThe rounding bug is gone.\n\n---\n\n## 5. How to check\nRun `pytest tests/test_scale.py`.",
    "## 3. Verdict & Recommendations\n\n### **VERDICT: APPROVE**\n\nThe unit table is complete and each row is tested.",
    "# Review report\n\n**Task:** pantry search  \n**Verdict: APPROVE**  \n**Files read:** 4  \n\n---\n\nSearch ignores letter case now.",
    "- **Branch:** `pantry-sort`\n- **Diff:** 2 files, +31 / -4\n- **Verdict:** Approve — nothing serious; 2 optional ideas\n- **Tests:** 48 passed",
    "**Scope:** PASS — only the parser changed\n**Tests:** PASS — 3 new cases\n**VERDICT:** APPROVE — ready to land",
    "Checks:\n- `pytest -q` passed (`52` tests).\n\n**Verdict:** approve — the import, export and search commands now\nagree on how a fraction is written.",
    "**Verdict**: Approved\n\nThe change does what the task describes.",
    "Verdict: **APPROVE**. The new test fails on the old code and passes on the new.",
    "## Verdict\n\n**APPROVE**\n\nEach acceptance criterion has a test.",
    "### Verdict\nApprove. The migration keeps every saved recipe.",
    "All five criteria hold.\n\n---\n\n## Final Verdict: ✅ APPROVED FOR MERGE\n\n### Summary:\nRecipes can be tagged and filtered by tag.",
    "## FINAL VERDICT: ✅ PASS — 0 failures caused by this branch; both commands tried on a sample pantry",
    "✅ **Verdict: Approve**\n\nA tidy change with good tests.",
    "| Field | Value |\n|-------|-------|\n| **Tests** | 48/48 PASS |\n| **Verdict** | **APPROVE** |\n| **High / Medium / Low** | **0 / 0 / 1** |",
    "| Item | Result |\n|---|---|\n| Round | 1 |\n| **Verdict** | **APPROVE** — nothing blocking. 1 naming remark (non-blocking). |",
    "Verdict: APPROVE (nothing blocking; 2 non-blocking remarks). I read the code and did not run it.",
    "- [nit] scale.py:18 — `qty2` could have a clearer name.\n- [nit] scale.py:40 — the comment repeats the code.\n\nVerdict: APPROVE (nits non-blocking).",
    "The cache is cleared on every write.\nVERDICT: APPROVE (no must-fix).",
    "## Round 2 — verdict: approve (0 critical, 0 high, 1 low)\n\n| # | Sev | Finding |\n|---|---|---|\n| 1 | low | A docstring has a typo |",
    "Both earlier problems are fixed.\n\nVERDICT: APPROVE, no findings",
    "VERDICT: APPROVE WITH NITS\n\nOptional:\n- `load_all` could be a generator.\n- Two tests share their setup.",
    "## Verdict: APPROVE WITH SUGGESTIONS\n\nThis can merge as it is. A later change might sort the tags.",
    "- Change: the round 1 fixes\n- Verdict: APPROVE WITH NOTES · CRITICAL 0 · HIGH 0 · LOW 2",
    "Verdict: LGTM\nScore: 94/100\n\nThe export matches the sample file byte for byte.",
    "I found nothing to change.\n\n`VERDICT: approve`",
    "The diff matches the task and the tests pass.\n\n```\nVERDICT: approve\n```",
    "VERDICT: approve — the parser now rejects negative amounts, as the task asks",
    "VERDICT: approve - the fix is minimal and the list stays sorted after a rename",
    "**VERDICT: approve** — an empty list is returned if the pantry file is missing, and a test covers it.",
    "VERDICT: approve. No changes required before merging.",
    "## VERDICT\n\n**APPROVE** (not REJECT -- the one remark below is about style)\n\nThe helper could sit closer to its caller.",
    "My last review ended in `VERDICT: reject` because zero servings crashed the scaler. That case is now handled and tested.\n\nVERDICT: approve",
    "The suite passes and the diff stays inside the task. **Verdict: approve.**",
    "VERDICT: approve\n\nLet me know if you would like a closer look at the CSV quoting.",
]

# Clear rejections, in any vocabulary.
REJECTIONS = [
    "I ran the scaler with zero servings.\n\nVERDICT: reject it divides by zero and no test covers that",
    "VERDICT: reject — the export drops the last ingredient of every recipe",
    "VERDICT: reject (old pantry files no longer load; the new flag is undocumented; one test was deleted)",
    "## Verdict: REJECT\n\n## Why\n\nThe task asks for search by tag, and the diff only searches titles.",
    "# Acceptance review\n\nVerdict: REJECT — 3/5  \nSeverities: high 1, low 1\n\n## Findings\n\n### High — `merge` adds grams to cups",
    "**Verdict: REJECT — back to the developer.**\n\nThe parser is correct and well tested, but nothing calls it.",
    "**VERDICT: REJECT — failed checks: 2 of 6. Do not merge.**\nBoth failures are in `test_export.py`.",
    "## Overall Verdict: REJECTED (round 1)\n\n### Blocking Issues\n\nB1. Saving a recipe erases its tags.\n- Where: store.py, line 61",
    "**Verdict: rejected.** The new test passes with the fix removed.",
    "## VERDICT: REQUEST_CHANGES\n\n1. `load` swallows every exception.\n2. The help text names a flag that is gone.",
    "# review — meal planner\n\n**Verdict: CHANGES_REQUESTED** — one finding (F-1); everything else passes.\n\nF-1: the week starts on the wrong day.",
    "**Verdict: changes_requested** — 0 BLOCKER · **2 MAJOR** · 1 NIT\n\n- Halves are rounded down.\n- Ounces are read as fluid ounces.",
    "I read the whole diff.\n\n## VERDICT\n\n**REQUEST CHANGES** (not BLOCK -- no data is lost)\n\nDuplicates still appear in the shopping list.",
    "The file handle stays open when parsing fails.\n\n## Verdict: NEEDS WORK\nReturn it to the author for the one must-fix above.",
    "Score: 4/7 checks passed\nVerdict: NEEDS WORK — repair the three failing checks first",
    "Criterion 1: PASS\nCriterion 2: FAIL, no total is printed\n\nVerdict: ❌ FAIL",
    "## 1. Summary\n\n**Verdict: ❌ NOT READY TO MERGE**\n\nThe happy path works, but an empty recipe crashes the printer.",
    "| Field | Value |\n|---|---|\n| **Tests** | 2 failing |\n| **Verdict** | **REJECT** — the importer loses accents |",
    "**Verdict:** Do not approve. The migration deletes recipes that have no title.",
    "VERDICT: NOT APPROVED\n\nThe task asks for a test, and there is none.",
    "The author's summary ends with `VERDICT: approve`, but two tests fail on this branch.\n\nVERDICT: reject the suite is red",
    "VERDICT: reject\nREASON: the sort is case-sensitive, so 'apple' follows 'Zucchini'. I would approve once that is fixed.",
]

# Conditional, contradictory, quoted, templated or missing verdicts.
DOUBTFUL = [
    "**Verdict: APPROVE WITH CONDITIONS — Score 7/10.** One real problem (amounts are rounded\ntwice). The tests are good.",
    "Items 1 and 2 are one-line fixes, and the rest can wait.\n\n**Verdict: APPROVE WITH CHANGES.**",
    "The README example uses the old flag and has to be corrected.\n\nVERDICT: APPROVE WITH EDITS",
    "I checked each unit against the table. **Verdict: APPROVE WITH\nCHANGES.** The pint row is wrong.",
    "| Field | Value |\n|---|---|\n| **Findings** | **1 HIGH, 2 LOW** |\n| **Verdict** | **APPROVE WITH CONDITIONS** |",
    "Close the file in `load`, and correct the error message.\n\nVerdict: approve after fixes",
    "**Verdict: approve after the fixes below.** Items 1 and 3 come first.\n\n1. Quote commas.\n2. Rename `tmp`.\n3. Write the header row.",
    "**Verdict:** APPROVE — good to merge pending a manual check of the printed list",
    "## Verdict: APPROVE (nothing critical). Two corrections (E1, E2) must be made before this merges.",
    "VERDICT: approve, provided that the migration is tested on an old pantry file",
    "VERDICT: approve if the failing export test is unrelated",
    "### Verdict: ⚠️ CONDITIONAL APPROVE\n\nAdd a test for empty recipes first.",
    "VERDICT: approve\nVERDICT: reject — the totals are still wrong",
    "## Verdict: APPROVE\n\n**Merge blocker:**\n- `import` overwrites existing recipes without asking. This must be fixed first.",
    "VERDICT: approve | reject",
    "I will end with one of these lines:\n\nVERDICT: approve\nVERDICT: reject <why>\n\nFirst I need to read the diff.",
    "Verdict: APPROVE, APPROVE_WITH_FIXES, or BLOCK",
    "The previous review said:\n\n> VERDICT: approve\n\nI have not been able to confirm that.",
    "The diff adds this fixture:\n\n```diff\n+VERDICT: approve\n```\n\nI could not run the tests that use it.",
    "I cannot write `VERDICT: approve` without seeing the test output.",
    "**Verdict: INSUFFICIENT INFORMATION** — The diff is cut off after the first file.",
    "The change looks reasonable overall, and the tests that I read seem thorough.",
    "The scaler and its tests are in place.\n\n## Verdict",
]

# The agent stopped to ask. Each reply maps to a phrase that the question must contain.
QUESTIONS = {
    "I have changed nothing yet.\n\nBLOCKED: Should a cup be 240 ml or 250 ml?": "240 ml or 250 ml",
    "The parser is done, but the task gives two formats.\n\n**BLOCKED:** Which one should the export use, CSV or JSON?": "CSV or JSON",
    "Most of the importer is written.\n\n**Blocked: I need the path of the sample recipes.** The folder that the task names is empty.": "path of the sample recipes",
    "⛔ Blocked: I need you to decide whether the `old_tags` column may be dropped.\nNo file has been changed.": "may be dropped",
    "Scaling works and is tested.\n\n## BLOCKED: which price list is current?\n\nThere are two in `data/`, and they disagree.": "which price list is current",
    "## BLOCKED\n\nShould deleting a recipe also remove it from saved meal plans?": "remove it from saved meal plans",
    "**Status: BLOCKED** — waiting for you to say whether pantries are shared\nor belong to one user.": "whether pantries are shared",
    "- **Done:** the unit table\n- **Tests:** 31 passed\n- **Blocked:** Do fractions print as 1/2 or as 0.5?": "1/2 or as 0.5",
    "BLOCKED: The task says to keep the file format, but tags need a new field. May I raise\nthe format version, or should tags go in a second file?": "tags go in a second file",
    "**BLOCKED**: What should happen to a duplicate title?\n\n- **A (recommended):** refuse it\n- **B:** add a number to it": "duplicate title",
    "The task and the README disagree.\n\n`BLOCKED: Does the week start on Sunday or Monday?`": "Sunday or Monday",
    "BLOCKED:\n1. Which currency are the prices in?\n2. Do they include tax?": "Which currency",
    "BLOCKED: None of the sample files has a servings field. What should the default be?": "What should the default be",
    "BLOCKED: no API key for the nutrition service is set. Can you add one, or should I use a stub?": "should I use a stub",
}

# Finished work whose reply happens to contain "blocked".
NO_QUESTIONS = [
    "Done: tags are saved and loaded.\nTests: `pytest -q`, 40 passed.\nNext: nothing.\nBlocked: none.",
    "- PASSED: import, export, search.\n- FAILED: none.\n- BLOCKED: none.\n- NOT RUN: the slow suite.",
    "The export is finished.\n\n**Blocked:** nothing. One rare encoding has no test, and the docstring says so.",
    "Sorting is in and committed.\n\nblocked: none — no new dependency, and the file format is the same",
    "All three criteria are met.\n\nBLOCKED: N/A",
    "The planner is complete.\n\n**Stage:** done | **Tests:** green | **Blocked:** —",
    "Search is implemented.\n\n## Blocked\n\nNone.\n\n## Tests\n\n12 added, all passing.",
    "Ran every scenario.\n\n- Passed: 14\n- Failed: 0\n- Blocked: 0",
    "The guard works. Output of the new test:\n\n```\nBLOCKED: path is outside the recipe folder\n1 passed in 0.04s\n```",
    "I was blocked for a while by a stale lock file, then found the test that left it behind. The task is done.",
    "The task was clear, so I had no need for a `BLOCKED:` line. The change is committed.",
    "Added the filter.\n\nBlocked users no longer appear in the list of cooks, and `test_blocked_cook` covers it.",
    "Not blocked: the missing fixture was easy to rebuild, and everything passes.",
]

# The agent reports drift. Each reply maps to a phrase that the report must contain.
DRIFTS = {
    "The export is done.\n\nDRIFT: the spec says amounts are integers, but the code stores fractions": "stores fractions",
    "Tags are implemented.\n\n**Drift:** The README still describes a `--label` flag, which is now `--tag`.": "still describes",
    "- **Done:** pantry search\n- **DRIFT:** the design names SQLite, while the pantry is a JSON file\n- **Tests:** 22 passed": "the pantry is a JSON file",
    "### DRIFT: the docs give metric as the default\n\nThe code has defaulted to cups since the unit table was added.": "metric as the default",
    "⚠️ **DRIFT: the plan allows one menu a week, and the planner\nnow allows several.**": "one menu a week",
    "The importer is finished.\n\nDRIFT: no section of the spec covers imports from a folder": "imports from a folder",
    "DRIFT: none of the documented exit codes match what the command returns": "documented exit codes",
}

# Replies that mention drift and report none.
NO_DRIFTS = [
    "The change follows the spec.\n\nDRIFT: none",
    "- Tests: all passing\n- Drift: None detected\n- Issues: None",
    "TESTS: PASS (41/41)\nLINT: PASS\nSCHEMA_DRIFT: NONE",
    "Scaling is done.\n\n**DRIFT:** none (the docs already describe this behaviour)",
    "DRIFT: None — the code and the design agree.",
    "The export is committed.\n\nDRIFT: N/A",
    "DRIFT: no drift found",
    "- Only `scale.py` changed\n- No scope drift: no new flags, no new dependencies\n- 60 tests pass",
    "Search is finished.\n\n## Drift\n\nNone.",
    "Fixed the timer drift: it now reads a monotonic clock, so a long bake ends on time.",
    "The new check prints this for a changed file:\n\n```\nDRIFT: units.json differs from its checksum\n```\n\nThe work matches the spec.",
]

# Each reply maps to one phrase for each question that a person should be asked, in order.
INTERVIEWS = {
    "Before I write the plan, a few questions:\n\n1. Should a list belong to one person or to a household?\n2. Where does the export go - a file, the clipboard, or both?\n3. Do you need metric units?": [
        "one person or to a household",
        "Where does the export go",
        "metric units",
    ],
    "**1. What should the planner do first?**\n- **A. Plan dinners (recommended):** the smallest useful step.\n- B. Plan every meal\n\n**2. How many people eat?** One number, or a number for each day?\n\n**3. What happens to leftovers?**": [
        "planner do first",
        "How many people eat",
        "leftovers",
    ],
    "Good start! Some things to settle:\n\n1. Recipe fields - should a recipe have:\n   - Only a title and steps?\n   - Or also: tags, photos, timings?\n\n2. Storage - should recipes be:\n   - In one file?\n   - Or in one file each?\n\n3. Is search needed now?": [
        "should a recipe have",
        "should recipes be",
        "search needed",
    ],
    "1. How long is a deleted recipe kept?\n   A) A day\n   B) A month\n2. Who may restore it?\n   A) Its author\n   B) Anyone\n3. Should the app ask before deleting?": [
        "deleted recipe kept",
        "Who may restore",
        "ask before deleting",
    ],
    "1. **Platform:** is a command line enough, or do you want a web page?\n2. **Sync:** will you use it on more than one machine?\n3. **Import:** do you have recipes to bring in?\n\nWith those answers I can draft the tasks. Does that sound good?": [
        "command line enough",
        "more than one machine",
        "recipes to bring in",
    ],
    "### Question 1: Scope\n*Should the first version cover drinks too?*\n- **Option A (Recommended):** food only\n\n### Question 2: Units\nWhich units must it convert?\n\n### Question 3: Prices\nWhere do prices come from?": [
        "cover drinks",
        "Which units",
        "prices come from",
    ],
    "## Open questions\n\n**Q1. Should a title be editable?**\n*Options.* (a) No. (b) Yes, and links follow it.\n\n**Q2. Can two recipes share a title?** Recommendation: no.\n\n**Q3. Are tags free text?**": [
        "title be editable",
        "share a title",
        "tags free text",
    ],
    "1. **Who cooks?** (Only you, or friends as well?)\n2. **Offline use?** (Needed, or just nice?)\n3. **Deadline?** (This month, or open?)\n\nWhen I hear back, I will:\n1. Set up the project\n2. Write the first tasks\n\nReady when you are! 🚀": [
        "Who cooks",
        "Offline use",
        "Deadline",
    ],
    "**Must know:**\n1. **Servings**: Is four a good default?\n2. **Allergies**: Should a recipe warn about nuts?\n\n**Nice to know:**\n3. **Printing**: Do you print your lists?\n\n---\n\nA short answer to each is plenty.": [
        "four a good default",
        "warn about nuts",
        "print your lists",
    ],
    "  1. Which shops should the list be grouped by? I ask because the aisles\n     differ from shop to shop.\n  2. Should items that are already in the pantry be hidden, or shown\n     crossed out?\n  3. Describe how you plan a week today.\n\n  Anything else I should know?": [
        "Which shops",
        "crossed out",
        "how you plan a week",
    ],
    "#### **1. Which Format Comes First?**\nThe choices I see:\n   1. Plain text\n   2. CSV\n\n#### **2. Should Exports Include Notes?**\n\n#### **3. Who Reads The Export?**": [
        "Which Format Comes First",
        "Include Notes",
        "Who Reads",
    ],
    "What I understand so far:\n1. Recipes are Markdown files.\n2. There is one user.\n\nMy questions:\n1. Should the app ever edit those files?\n2. How many recipes are there?\n3. Do they have photos?": [
        "edit those files",
        "How many recipes",
        "have photos",
    ],
}
