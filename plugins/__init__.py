"""The built-in plugins. They import only the public API of `bucket_core`."""
