"""Arms that several test files use."""

from pathlib import Path

import numpy as np

CASES = Path(__file__).parent / "cases"


def numbers(values):
    return " ".join(repr(float(value)) for value in values)


def random_urdf(rng, kinds, limit=None):
    """A chain of general joints ("r" or "p") with full inertias, from link0 to tool."""
    parts = ['<robot name="random"><link name="link0"/><link name="tool"/>']
    for k, kind in enumerate(kinds):
        root = rng.normal(size=(3, 3)) * 0.1
        tensor = np.trace(root @ root.T) * np.eye(3) - root @ root.T
        entries = " ".join(
            f'i{"xyz"[i]}{"xyz"[j]}="{tensor[i, j]:.17g}"' for i in range(3) for j in range(i, 3)
        )
        span = 0.3 if kind == "p" else limit or 4.0
        parts.append(f"""
          <link name="link{k + 1}"><inertial><mass value="{rng.uniform(0.5, 4)}"/>
            <origin xyz="{numbers(rng.normal(size=3) * 0.1)}" rpy="{numbers(rng.normal(size=3))}"/>
            <inertia {entries}/></inertial></link>
          <joint name="j{k}" type="{"prismatic" if kind == "p" else "revolute"}">
            <parent link="link{k}"/><child link="link{k + 1}"/>
            <origin xyz="{numbers(rng.normal(size=3) * 0.15)}" rpy="{numbers(rng.normal(size=3))}"/>
            <axis xyz="{numbers((axis := rng.normal(size=3)) / np.linalg.norm(axis))}"/>
            <limit lower="{-span}" upper="{span}" effort="100" velocity="3"/></joint>""")
    parts.append(f"""
      <joint name="mount" type="fixed"><parent link="link{len(kinds)}"/><child link="tool"/>
        <origin xyz="{numbers(rng.normal(size=3) * 0.1)}" rpy="{numbers(rng.normal(size=3))}"/>
      </joint></robot>""")
    return "".join(parts)
