"""What the commands do, as functions. The command line only parses and prints."""
