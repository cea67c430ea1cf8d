"""Kinematic calibration: where an arm's joints and tool really are."""
