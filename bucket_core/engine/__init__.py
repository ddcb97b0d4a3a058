"""A run. Start reading at `loop.py`."""
