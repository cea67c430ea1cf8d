"""Shapes, their covers, scenes, and proofs of free motion. It knows bodies, and no robots."""
