"""A model server on loopback that plays a list of steps back, in Anthropic's, OpenAI's or Google's API."""

import json
import threading
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from .model_server import SHELL_ARGUMENT, Turn, flatten, messages_events, responses_events, tool_names

TOKENS = 1050
"""What each answer uses."""


class Run(NamedTuple):
    command: str
    options: tuple = ()
    after_saying: str = ""


class Use(NamedTuple):
    tool: str
    arguments: dict | str
    namespace: str = ""


class Say(NamedTuple):
    text: str
    stop_reason: str = ""


class Fill(NamedTuple):
    """A structured reply."""

    data: dict


class Refuse(NamedTuple):
    status: int
    kind: str = "api_error"
    message: str = "Scripted"
    headers: tuple = ()


class Stall(NamedTuple):
    pass


class Playback:
    def __init__(self):
        self.steps, self.requests, self.answered = [], [], 0
        self.answer_to = {}
        """After the first request: the step for any that holds this text, in place of the next."""
        self.ended, self._lock = threading.Event(), threading.Lock()
        self._last = Say("Done.")

    def play(self, *steps):
        """The last step is repeated."""
        self.steps = list(steps)

    def step_for(self, path, body):
        text = json.dumps(body)
        is_side_request = "generateContent" in path or not ('"tools"' in text or "additional_tools" in text)
        with self._lock:
            if is_side_request:  # for a title, or to choose a model
                return Say('{"complexity_reasoning": "x", "complexity_score": 10, "next_speaker": "user"}')
            is_reminder = "structured-output-enforce" in json.dumps(body.get("messages", [""])[-1])
            if not is_reminder:
                special = [step for words, step in self.answer_to.items() if words in text and self.requests]
                self.requests.append(f"{path} {text}")
                self._last = special[0] if special else self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
            self.answered += not isinstance(self._last, Refuse | Stall)
            return Say("As I said.") if is_reminder else self._last

    def handler(self):
        return type("Handler", (Handler,), {"playback": self})


def _turn(step, body):
    offered = {name for holder in (body, *flatten(body)) for name in tool_names(holder)}
    shell = next((name for name in SHELL_ARGUMENT if name in offered), None)
    match step:
        case Run() if shell:
            return Turn(None, "", shell, {SHELL_ARGUMENT[shell]: step.command, **dict(step.options)})
        case Run():
            return Turn(None, "", "exec", f"text(await tools.exec_command({json.dumps({'cmd': step.command})}))")
        case Use():
            return Turn(None, "", step.tool, step.arguments)
        case Fill() if "StructuredOutput" in offered:
            return Turn(None, "", "StructuredOutput", step.data)
    return Turn(None, json.dumps(step.data) if isinstance(step, Fill) else step.text)


def _for_anthropic(step, body):
    start, *block, delta, stop = messages_events(_turn(step, body), body["model"])
    start["message"]["usage"] = start["message"]["usage"] | {"output_tokens": 1}  # the real count comes at the end
    delta["delta"]["stop_reason"] = getattr(step, "stop_reason", "") or delta["delta"]["stop_reason"]
    if getattr(step, "after_saying", ""):
        words = list(messages_events(Turn(None, step.after_saying), ""))[1:-2]
        block = [*words, *(event | {"index": 1} for event in block)]
    return [start, *block, delta, stop]


def _for_openai(step, body):
    created, added, *rest = responses_events(_turn(step, body), body["model"])
    if getattr(step, "namespace", ""):
        added["item"]["namespace"] = step.namespace
    words = list(responses_events(Turn(None, step.after_saying), ""))[1:-1] if getattr(step, "after_saying", "") else []
    return [created, *words, added, *rest]


def _for_gemini(step):
    call = {"name": "run_shell_command", "args": {"command": step[0]}}
    parts = [{"functionCall": call} if isinstance(step, Run) else {"text": step.text}]
    if getattr(step, "after_saying", ""):
        parts.insert(0, {"text": step.after_saying})
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": TOKENS}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return json.dumps({"candidates": [candidate], "usageMetadata": usage})


class Handler(BaseHTTPRequestHandler):
    playback: Playback

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.partition("?")[0]
        if not path.endswith(("/messages", "/responses", "enerateContent")):
            return self.send_error(404)
        step = self.playback.step_for(path, body)
        if isinstance(step, Stall):
            return self.playback.ended.wait(120)
        if isinstance(step, Refuse):
            error = {
                "type": step.kind,
                "code": step.status if "Content" in path else step.kind,
                "message": step.message,
            }
            return self._send(
                step.status, json.dumps({"type": "error", "error": error}), "application/json", step.headers
            )
        if path.endswith(":generateContent"):
            return self._send(200, _for_gemini(step), "application/json")
        if path.endswith("GenerateContent"):
            return self._send(200, f"data: {_for_gemini(step)}\n\n")
        events = (_for_anthropic if path.endswith("/messages") else _for_openai)(step, body)
        self._send(200, "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events))

    def _send(self, status, text, kind="text/event-stream", headers=()):
        self.send_response(status)
        for name, value in (("Content-Type", kind), ("Content-Length", len(text.encode())), *headers):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
