"""Executors: one file per kind of agent."""
