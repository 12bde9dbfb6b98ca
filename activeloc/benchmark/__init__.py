"""Fixed episodes, the runner, metrics and reports."""
