"""What outlives a run: the journal, and the tasks in their source. All SQL is here."""
