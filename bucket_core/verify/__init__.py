"""Running the verify commands, and judging what they say."""
