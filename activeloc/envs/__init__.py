"""The Gymnasium environment, and the task that it poses."""
