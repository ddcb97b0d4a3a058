"""Reading what agents reply: their structured output where there is some, and otherwise their text."""
