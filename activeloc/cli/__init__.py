"""The `activeloc` command."""
