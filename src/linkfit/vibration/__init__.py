"""Oscillators and normal modes, as networks."""
