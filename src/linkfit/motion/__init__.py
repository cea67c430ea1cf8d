"""Motions that take the least effort or time, through the model."""
