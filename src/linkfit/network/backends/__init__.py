"""Lowerings of a graph to one target each. None of them knows any robotics."""
