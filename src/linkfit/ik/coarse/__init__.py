"""The test for self-collision in C and CUDA: `cover` has its tables, and `graphs` its formulas.

Each link is a tree of balls. A leaf is a ball too, or else a convex hull: a whole primitive, or a
patch of a mesh where links pass close. So it needs no triangles, and errs only toward contact.
"""
