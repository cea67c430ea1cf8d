"""Fitting an arm's inertias and friction to its logs."""
