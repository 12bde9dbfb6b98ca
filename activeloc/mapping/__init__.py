"""Posed frames, the mapping walk and the fused scene model."""
