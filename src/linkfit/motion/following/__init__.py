"""Motions that keep the tool on a given path."""
