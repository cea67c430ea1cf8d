"""Inverse kinematics: a network proposes, Newton steps polish, forward kinematics checks."""
