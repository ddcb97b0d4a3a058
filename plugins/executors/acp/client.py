"""Holds one ACP conversation, and prints JSON lines. Arguments: the model, the session, then the agent's command."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from typing import Any

import acp
from acp import schema

LONGEST_MESSAGE = 64 * 2**20
LONGEST_REPLY = 2**20


def say(**event: object) -> None:
    print(json.dumps(event), flush=True)


def output_of(call: schema.ToolCallStart | schema.ToolCallProgress) -> str:
    blocks = (part.content for part in call.content or [] if isinstance(part, schema.ContentToolCallContent))
    return "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))[-LONGEST_REPLY:]


class Client:
    """Offers no files or terminals of its own, and allows what the agent asks to do."""

    def __init__(self) -> None:
        self.reply = ""
        self.is_prompted = False
        """Before that, updates only replay a session that is being loaded."""

    async def request_permission(self, options: list[schema.PermissionOption], **_: Any) -> Any:
        allowed = sorted((o for o in options if o.kind.startswith("allow")), key=lambda o: o.kind != "allow_once")
        if not allowed:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        choice = schema.AllowedOutcome(outcome="selected", option_id=allowed[0].option_id)
        return schema.RequestPermissionResponse(outcome=choice)

    async def session_update(self, update: Any, **_: Any) -> None:
        if not self.is_prompted or isinstance(update, schema.AvailableCommandsUpdate):
            return
        if isinstance(update, schema.UsageUpdate):
            cost = update.cost.amount if update.cost and update.cost.currency == "USD" else None
            return say(context=update.used, cost=cost)
        if isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self.reply = (self.reply + update.content.text)[-LONGEST_REPLY:]
        elif isinstance(update, schema.ToolCallStart):
            say(said=self.reply)
            self.reply = ""  # the reply is what it says after its last tool call
        if isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            has_ended = update.status in ("completed", "failed")
            call = {"title": update.title, "input": update.raw_input, "is_pending": update.status == "pending"}
            say(tool=update.tool_call_id, has_ended=has_ended, output=output_of(update) if has_ended else "", **call)
        say(answered=True)


async def open_session(agent: Any, model: str, earlier: str) -> str:
    abilities = (await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)).agent_capabilities
    if earlier:
        session, opened = earlier, await agent.load_session(cwd=os.getcwd(), mcp_servers=[], session_id=earlier)
    else:
        opened = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
        session = opened.session_id
    options = opened.config_options or [] if opened else []
    option = next((option.id for option in options if "model" in (option.id, option.category)), None)
    if model and option:
        await agent.set_config_option(config_id=option, session_id=session, value=model)
    elif model:  # Gemini CLI has only this older method, for which the SDK has no function
        await agent._conn.send_request("session/set_model", {"sessionId": session, "modelId": model})
    say(session=session, can_resume=bool(abilities and abilities.load_session))
    return session


async def converse(model: str, earlier: str, argv: list[str], prompt: str) -> None:
    client: Any = Client()
    options = {"limit": LONGEST_MESSAGE, "stderr": None}
    async with acp.spawn_agent_process(client, *argv, env=dict(os.environ), transport_kwargs=options) as (agent, _):
        try:
            session = await open_session(agent, model, earlier)
            asyncio.get_running_loop().add_signal_handler(
                signal.SIGINT, lambda: asyncio.ensure_future(agent.cancel(session_id=session))
            )
            client.is_prompted = True
            end = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)])
        except acp.RequestError as error:
            return say(error=f"{error} {error.data or ''}".strip(), code=error.code)
        except ConnectionError:
            sys.exit("the agent ended before it had replied")
        say(stop_reason=end.stop_reason, reply=client.reply)


if __name__ == "__main__":
    asyncio.run(converse(sys.argv[1], sys.argv[2], sys.argv[3:], sys.stdin.buffer.read().decode()))
