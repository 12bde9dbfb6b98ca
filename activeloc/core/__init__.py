"""Errors, configuration, plug-in look-up, the cache and the kernel toolbox."""
