"""Executors: one module or package for each kind of agent."""
