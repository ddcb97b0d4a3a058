"""Calling agents, and the phases of an attempt."""
