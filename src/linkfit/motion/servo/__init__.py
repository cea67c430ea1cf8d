"""One step of a control loop, which is safe whatever it is asked.

The arm always has a way to stop that is known to be safe: braking along a straight line in the
joints. A step is taken only if the way to stop from there is safe too. Otherwise the arm brakes.
"""
