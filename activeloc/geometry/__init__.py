"""Poses, cameras, the BVH, ray casting and ICP."""
