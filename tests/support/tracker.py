"""A tracker in a JSON file. With `bd` as its first argument it answers in the shapes of Beads' source."""

import json
import sys
from pathlib import Path

file, (flavour, verb, *arguments) = Path("../tracker.json"), sys.argv[1:]
items = json.loads(file.read_text())
name = arguments[-1 if flavour == "bd" else 0] if arguments else None
if verb == "list":
    print(json.dumps([item for item in items.values() if flavour == "bd" or item["status"] == "open"]))
elif verb == "close":
    items[name]["status"] = "closed"
    file.write_text(json.dumps(items))
elif flavour == "bd":
    links = [items[link["depends_on_id"]] | {"dependency_type": link["type"]} for link in items[name]["dependencies"]]
    print(json.dumps([items[name] | {"dependencies": links}]))
else:
    print(json.dumps(items[name]))
