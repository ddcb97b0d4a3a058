"""Holds one ACP conversation. Arguments: the model, then the agent's command. Prints JSON lines."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
from typing import Any

import acp
from acp import schema

LONGEST_MESSAGE = 64 * 2**20
LONGEST_REPLY = 2**20
AUTH_REQUIRED = -32000
# The protocol has a code for a missing login and none for a limit, so the rest is told from the error's message.
FAILURES = {"login": r"\b401\b|authenticat|unauthori[sz]ed|api key", "limit": r"\b(429|529)\b|(rate|usage).limit|quota"}


def say(**event: object) -> None:
    print(json.dumps(event), flush=True)


class Client:
    """Offers no files or terminals of its own, and allows what the agent asks to do."""

    def __init__(self) -> None:
        self.reply, self.tokens = "", 0
        self.cost: float | None = None

    async def request_permission(self, options: list[schema.PermissionOption], **_: Any) -> Any:
        allowed = sorted((o for o in options if o.kind.startswith("allow")), key=lambda o: o.kind != "allow_once")
        if not allowed:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        choice = schema.AllowedOutcome(outcome="selected", option_id=allowed[0].option_id)
        return schema.RequestPermissionResponse(outcome=choice)

    async def session_update(self, update: Any, **_: Any) -> None:
        if isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self.reply = (self.reply + update.content.text)[-LONGEST_REPLY:]
        elif isinstance(update, schema.ToolCallStart):
            self.reply = ""  # the reply is what it says after its last tool call
        elif isinstance(update, schema.UsageUpdate):
            # The protocol reports only the size of the context, which is the least that the call has used.
            self.tokens = max(self.tokens, update.used)
            self.cost = update.cost.amount if update.cost and update.cost.currency == "USD" else self.cost
        say(action=getattr(update, "title", None) or "")


async def converse(model: str, argv: list[str], prompt: str) -> None:
    client: Any = Client()
    options = {"limit": LONGEST_MESSAGE, "stderr": None}
    async with acp.spawn_agent_process(client, *argv, env=dict(os.environ), transport_kwargs=options) as (agent, _):
        try:
            await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
            if model:
                await agent.set_config_option(config_id="model", session_id=session, value=model)
            end = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)])
        except acp.RequestError as error:
            text = f"{error} {error.data or ''}".strip()
            kinds = [kind for kind, pattern in FAILURES.items() if re.search(pattern, text, re.I)]
            failure = "login" if error.code == AUTH_REQUIRED else next(iter(kinds), "error")
            return say(result={"ok": False, "text": text, "failure": failure, "cost_usd": client.cost})
        finished = end.stop_reason == "end_turn"
        text = client.reply if finished else f"it stopped with {end.stop_reason}: {client.reply}"
        say(result={"ok": finished, "text": text, "cost_usd": client.cost, "tokens": client.tokens or None})


if __name__ == "__main__":
    asyncio.run(converse(sys.argv[1], sys.argv[2:], sys.stdin.buffer.read().decode()))
