"""From a finished change to the base."""
