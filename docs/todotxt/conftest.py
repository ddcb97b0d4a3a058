pytest_plugins = ["bucket_core.testing"]
