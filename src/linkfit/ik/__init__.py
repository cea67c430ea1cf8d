"""Inverse kinematics: a network proposes, Newton steps polish, forward kinematics checks.

The method, in the order in which to read it:

- `problem`: the arm and the kind of target.
- `proposer`: the nets that propose starts, which `training` makes and `learning` supplies.
- `schedule`: the tables that say which starts a target gets, and what a polish must achieve.
- `steps`: the Newton steps from a start to an answer.
- `decisions`: what is worth a search, is an answer, is a duplicate, is nearest, or is to blame.
- `engine`: all of those for one problem, as Networks and tables.
- `guard`: the test for contact, which an answer must also pass. The batch driver calls it as a
  `contact_kernel`, and C has a `coarse` one.
- `drivers`: the loops over an engine, for batches on the CPU and for one target in C or CUDA.

`solver` has the calls that users make. `compensated` is the approximate method of Jack et al.
"""
