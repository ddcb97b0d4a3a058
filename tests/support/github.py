"""A loopback stand-in for GitHub's REST API, after its documented replies, for the real `gh` to talk to."""

import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlencode, urlsplit

from .helpers import require

WEB = "https://github.localhost/octo/demo"


class Hub:
    def __init__(self):
        self.issues, self.pulls, self.lists, self.permissions = {}, {}, {}, {}
        self.requests = []
        self.fail_after_create = self.down = False

    def issue(self, title, body="", labels=("bucket",), **fields):
        number = len(self.issues) + 1
        self.issues[number] = {
            "number": number,
            "title": title,
            "body": body or None,
            "state": "open",
            "labels": [{"name": name} for name in labels],
            "html_url": f"{WEB}/issues/{number}",
            "author_association": "OWNER",
        } | fields
        return str(number)

    def answer(self, method, path, query, body):
        self.requests.append((method, path))
        if self.down:
            return 502, {"message": "Server Error"}
        if path == "":
            return 200, {"full_name": "octo/demo"}
        if path == "/issues":
            wanted = {"name": query["labels"]}
            return 200, [i for i in self.issues.values() if i["state"] == query["state"] and wanted in i["labels"]]
        if path == "/pulls" and method == "GET":
            return 200, [p for p in self.pulls.values() if p["state"] == "open" and p["head"]["label"] == query["head"]]
        if path == "/pulls":
            number, head = len(self.pulls) + 1, {"label": body["head"], "sha": "abc"}
            self.pulls[number] = body | {"number": number, "head": head, "state": "open", "merged": False}
            self.pulls[number]["html_url"] = f"{WEB}/pull/{number}"
            return (502, {"message": "Server Error"}) if self.fail_after_create else (201, self.pulls[number])
        if (one := re.fullmatch(r"/(issues|pulls)/(\d+)", path)) and (item := getattr(self, one[1]).get(int(one[2]))):
            item.update(body)
            return 200, item
        if (user := re.fullmatch(r"/collaborators/(.+)/permission", path)) and user[1] in self.permissions:
            return 200, {"permission": self.permissions[user[1]]}
        if path.endswith(("/comments", "/reviews", "/blocked_by")):
            self.lists.setdefault(path, []).extend([body] if method == "POST" else [])
            return (201, body) if method == "POST" else (200, self.lists[path])
        if path.startswith("/commits/"):
            return 200, {"check_runs": self.lists.get("check-runs", []), "statuses": []}
        return 404, {"message": "Not Found"}


def connect(repo, serve, monkeypatch):
    require("gh")
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def body(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            while self.headers.get("Transfer-Encoding") and (size := int(self.rfile.readline(), 16)):
                data += self.rfile.read(size + 2)[:-2]
            return data

        def respond(self):
            url = urlsplit(self.path)
            query, headers = dict(parse_qsl(url.query)), {"Content-Type": "application/json"}
            body = json.loads(self.body() or "{}")
            status, reply = hub.answer(self.command, url.path.removeprefix("/repos/octo/demo"), query, body)
            if isinstance(reply, list):
                page, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
                if len(reply) > page * size:
                    following = url._replace(query=urlencode(query | {"page": page + 1})).geturl()
                    headers["Link"] = f'<{following}>; rel="next"'
                reply = reply[(page - 1) * size : page * size]
            payload = json.dumps(reply).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(payload)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

        do_GET = do_POST = do_PATCH = do_PUT = respond

        def log_message(self, *_):
            pass

    settings = {"GH_HOST": "github.localhost", "GH_TOKEN": "dummy", "GH_NO_UPDATE_NOTIFIER": "1"}
    for name, value in (settings | {"HTTP_PROXY": serve(Handler)}).items():
        monkeypatch.setenv(name, value)
    repo.configure(github={"repo": "octo/demo"})
    return hub
