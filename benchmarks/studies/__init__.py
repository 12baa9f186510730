"""Each module has a `run` that prints its tables: accuracy, and times that need no peer."""
