"""The links' shapes, on the bodies that carry them, and whether they are known."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.collision.shapes import Part, Shape, capsule
from linkfit.errors import LinkfitError, some
from linkfit.robot import frames
from linkfit.robot.chain import LinkFrame, link_frames, make_chain
from linkfit.robot.description import Chain, Mechanism, Setup
from linkfit.robot.sweeps import Branch, hull_points, side_branches
from linkfit.robot.tree import MOVING, drivers, path_to, steps_from, steps_leaving

#: A stretch of the skeleton that has no shape is part of a compound joint if it is shorter, in m.
_SHORT = 0.1
_BARE_TOOL = 0.05  # m. A tool point further from every shape is on a tool that has none.
_SAME_POINT = 1e-3  # m. Calibration moves joints that coincide apart by less.
_HUB = 3  # Radii. So much of a capsule may overlap those before its joint by design.
_LIMB_JOINTS = 3  # A head or a wheel has fewer.
_CAPSULES = "`link_radius=` for capsules along the skeleton"


@dataclass(frozen=True, eq=False)
class _Arm:
    mechanism: Mechanism
    setup: Setup

    @cached_property
    def chain(self) -> Chain:
        return make_chain(self.mechanism, self.setup)

    @cached_property
    def frames(self) -> dict[str, LinkFrame]:
        return link_frames(self.mechanism, self.setup)

    @cached_property
    def branches(self) -> dict[str, Branch]:
        return side_branches(self.mechanism, self.setup, {b.joint for b in self.chain.bodies})

    @cached_property
    def rigid(self) -> dict[int, list[str]]:
        """The links that are rigid with each body. The first is the one at its joint."""
        found: dict[int, list[str]] = {}
        for name, (body, _) in self.frames.items():
            if name not in self.branches:
                found.setdefault(body, []).append(name)
        return found

    def is_bare(self, body: int) -> bool:
        return not any(self.mechanism.links[name].shapes for name in self.rigid[body])

    def is_unknown(self, body: int) -> bool:
        links = self.mechanism.links
        return self.is_bare(body) or any(links[name].shape_faults for name in self.rigid[body])

    def bone(self, body: int) -> np.ndarray:
        """(3,) from a body's origin to the next joint of the chain, or to the tool."""
        if body == self.chain.depth - 1:
            return self.chain.T_last_tool[:3, 3]
        return self.chain.bodies[body + 1].T_parent_body[:3, 3]

    def stroke(self, body: int) -> np.ndarray:
        """(2,): the least and the most that a body slides, counting its zero."""
        moved, chain = self.chain.bodies[body], self.chain
        ends = np.array([chain.lower[moved.variable], chain.upper[moved.variable]])
        values = moved.multiplier * ends + moved.offset
        return np.array([min(0.0, *values), max(0.0, *values)])

    @cached_property
    def slides(self) -> dict[int, int]:
        """For each sliding body of the chain, the body whose capsule spans its stroke.

        A gantry's two slides run on rails. Any other is a rod, which moves, as a SCARA's does.
        """
        bodies = self.chain.bodies[: self.chain.depth]
        slides = [k for k, body in enumerate(bodies) if body.prismatic]
        return {k: k - 1 if k < 2 and bodies[0].prismatic else k for k in slides}

    @cached_property
    def shapes(self) -> dict[str, list[Shape]]:
        """Each link's shapes in its own frame, with capsules for those that are not known."""
        found = {name: list(self.mechanism.links[name].shapes) for name in self.frames}
        if radius := self.setup.link_radius:
            # A locked elbow is still a corner of the skeleton.
            bent = replace(self.setup, lock=unconfined(self.mechanism, self.setup).lock)
            skeleton = _Arm(self.mechanism, bent)._skeleton_bones()
            for name, start, end in [*skeleton, *self._faulty_bones()]:
                found[name].append(capsule_between(radius, start, end))
        return {name: own for name, own in found.items() if own}

    def _skeleton_bones(self) -> Iterable[tuple[str, np.ndarray, np.ndarray]]:
        """Stretches of the skeleton that have no known shape, each in the frame of a link."""
        bones = [(body, np.zeros(3), self.bone(body)) for body in range(-1, self.chain.depth)]
        for slide, body in self.slides.items():
            moved = self.chain.bodies[slide]
            if not self.is_unknown(body):
                continue
            ends = np.outer(self.stroke(slide), moved.axis)
            T = moved.T_parent_body
            start, end = -ends if body == slide else ends @ T[:3, :3].T + T[:3, 3]
            bones.append((body, start, end))
        for body, start, end in bones:
            if self.is_unknown(body) and np.linalg.norm(end - start) > _SAME_POINT:
                name = self.rigid[body][0]
                if body < 0:  # The first link there is often only a frame, such as `world`.
                    joint = self.mechanism.joints[self.chain.bodies[0].joint]
                    name = joint.parent if joint.parent in self.rigid[body] else joint.child
                T = frames.invert(self.frames[name].T_body_link)
                yield name, T[:3, :3] @ start + T[:3, 3], T[:3, :3] @ end + T[:3, 3]
        last, tool = self.chain.depth - 1, self.setup.T_tip_tool[:3, 3]
        if not self.is_unknown(last) and self.bare_tool:
            tip = self.frames[self.setup.tip].T_body_link
            yield self.setup.tip, -tip[:3, 3] @ tip[:3, :3], tool

    def _faulty_bones(self) -> Iterable[tuple[str, np.ndarray, np.ndarray]]:
        """From each link whose shapes could not be read to its children's joints."""
        for name, steps in steps_leaving(self.mechanism).items():
            if self.mechanism.links[name].shape_faults:
                ends = [step.joint.T_parent_child[:3, 3] for step in steps if not step.climbs]
                yield from ((name, np.zeros(3), end) for end in ends or [np.zeros(3)])

    @cached_property
    def bare_tool(self) -> bool:
        """Whether the tool point lies well outside the box around the last body's shapes."""
        last = self.chain.depth - 1
        boxes = [
            _bounds(shape.moved(T_body_link))
            for name, (body, T_body_link) in self.frames.items()
            if body == last
            for shape in self.mechanism.links[name].shapes
        ]
        corners, tool = np.vstack(boxes or [np.zeros(3)]), self.bone(last)
        nearest = np.clip(tool, corners.min(axis=0), corners.max(axis=0))
        return bool(np.linalg.norm(tool - nearest) > _BARE_TOOL)


def link_shapes(mechanism: Mechanism, setup: Setup) -> dict[str, list[Shape]]:
    """Each link's shapes in its own frame, with the capsules that `link_radius` asks for."""
    return _Arm(mechanism, setup).shapes


def placed_parts(mechanism: Mechanism, setup: Setup) -> list[Part]:
    """The parts of each link that has shapes. Call it only if `why_unknown` finds no reason.

    A link beyond a side joint that is not locked has shapes that hold its whole sweep.
    """
    arm, parts = _Arm(mechanism, setup), []
    for name, own in arm.shapes.items():
        branch = arm.branches.get(name)
        body, T_body_link = arm.frames[branch.anchor if branch else name]
        held = branch.swept(own) if branch else own
        is_bone = len(own) == 1 and body >= 0 and not (branch or mechanism.links[name].shapes)
        for shapes in _hub_and_shaft(own[0]) if is_bone else [held]:
            parts.append(Part(name, body, tuple(shape.moved(T_body_link) for shape in shapes)))
    return parts


def _hub_and_shaft(bone: Shape) -> list[Sequence[Shape]]:
    """A long capsule in two, so that its shaft is checked against what its hub always touches."""
    radius, length = bone.padding, bone.size[2]
    if length <= (_HUB + 1) * radius:
        return [[bone]]
    along = np.array([0, _HUB * radius, length]) - length / 2
    start, cut, end = bone.pose[:3, 3] + np.outer(along, bone.pose[:3, 2])
    return [[capsule_between(radius, start, cut)], [capsule_between(radius, cut, end)]]


def unconfined(mechanism: Mechanism, setup: Setup) -> Setup:
    """Without the user's locks and limits on the way to the tip; or `setup` itself if it has none.

    A slide that has no ends of its own keeps them.
    """
    rules, path = drivers(mechanism), path_to(steps_from(mechanism, setup.base), setup.tip)
    joints = [mechanism.joints[rules[step.joint.name].joint] for step in path]
    freed = {
        joint.name
        for joint in joints
        if joint.kind != "prismatic" or np.isfinite([joint.lower, joint.upper]).all()
    }
    if freed.isdisjoint([*setup.lock, *setup.limit]):
        return setup
    whole = replace(
        setup,
        lock={name: value for name, value in setup.lock.items() if name not in freed},
        limit={name: ends for name, ends in setup.limit.items() if name not in freed},
    )
    try:
        make_chain(mechanism, whole)
    except LinkfitError:  # They mend the file, as where its own limits are in degrees.
        return setup
    return whole


def why_unknown(mechanism: Mechanism, setup: Setup) -> str | None:
    """Why the arm's shapes are not known and what to do about it; or None if they are known."""
    arm = _Arm(mechanism, setup)
    faulty = [link for link in mechanism.links.values() if link.shape_faults]
    if faulty and not setup.link_radius:
        others = some(link.name for link in faulty[1:])
        more = f" Shapes of {others} could not be read either." if others else ""
        return f"{faulty[0].shape_faults[0]}{more} Failing that, give {_CAPSULES}."
    for slide, body in arm.slides.items():
        if setup.link_radius and arm.is_unknown(body) and np.isinf(arm.stroke(slide)).any():
            joint = arm.chain.bodies[slide].joint
            return f"{joint} slides without end, so no capsule spans it. Give it a `limit=`."
    if not any(arm.frames[name].body >= 0 for name in arm.shapes):
        if setup.link_radius:
            return (
                f"{mechanism.name} has no collision shapes, and its skeleton has no length. "
                "Give it a `tool=`, or add <collision> elements to its links."
            )
        return (
            f"{mechanism.name} has no collision shapes for the links that move. Give {_CAPSULES}, "
            "or load a URDF file whose links have <collision> elements."
        )
    return _why_unbounded(arm)


def _why_unbounded(arm: _Arm) -> str | None:
    """Side joints whose travel is endless, or so wide that the arm would always be within it."""
    roaming: dict[str, None] = {}
    for name, branch in arm.branches.items():
        if name not in arm.shapes:
            continue
        for joint in branch.joints:
            if joint.slide == np.inf:
                return (
                    f"{joint.name} slides without end, so {name} could be anywhere. Hold "
                    f"{joint.rule.joint} with `lock=`, or give it a `limit=`."
                )
        free = dict.fromkeys(joint.rule.joint for joint in branch.joints)
        body, T = arm.frames[branch.anchor]
        if body < arm.chain.depth - 1 and len(free) >= _LIMB_JOINTS:
            centre, radius = branch.ball(arm.shapes[name])
            if np.linalg.norm(T[:3, :3] @ centre + T[:3, 3] - arm.bone(body)) < radius:
                roaming |= free
    if not roaming:
        return None
    return (
        f"{some(roaming)} are not in the chain, so the links that they move could be anywhere "
        "around the arm. Say where those joints stand with `lock=`."
    )


BARE_TOOL = (
    "The tool has no shape, so it is not kept clear of anything. Attach one in a `scene=`, or give "
    f"{_CAPSULES}."
)


def shape_notes(mechanism: Mechanism, setup: Setup, scene: Scene | None = None) -> list[str]:
    """What the shapes leave out or guess, where they are known: a sentence for each thing."""
    arm, links, notes = _Arm(mechanism, setup), mechanism.links.values(), []
    if lost := [link.name for link in links if link.shapes_are_visual and not link.shapes]:
        notes.append(
            "Not checked for collision, for want of a <collision> or a readable <visual>: "
            f"{some(lost)}."
        )
    if setup.link_radius:
        faulty = [link.name for link in links if link.shape_faults]
        if faulty:
            notes.append(f"Capsules stand in for the shapes of {some(faulty)} that were not read.")
        return notes
    last = arm.chain.depth - 1
    long = [body for body in range(last) if np.linalg.norm(arm.bone(body)) > _SHORT]
    if bare := [arm.rigid[body][0] for body in long if arm.is_bare(body)]:
        notes.append(
            f"Collisions of {some(bare)} are not checked, for want of shapes. Add <collision> "
            f"elements, or give {_CAPSULES}."
        )
    if arm.bare_tool and not (scene and scene.has_attached):
        notes.append(BARE_TOOL)
    return notes


def swept_links(mechanism: Mechanism, setup: Setup) -> dict[str, list[str]]:
    """For each link that stands for its whole sweep, the joints to lock so that it does not."""
    arm = _Arm(mechanism, setup)
    return {
        name: list(dict.fromkeys(joint.rule.joint for joint in branch.joints))
        for name, branch in arm.branches.items()
        if name in arm.shapes
    }


def neighbours(mechanism: Mechanism, parts: Collection[Part]) -> dict[frozenset[str], int]:
    """The pairs of parts with only bare links between them, and how many joints move there.

    Parts on either side of a long link are no neighbours, whether or not that has a shape. Nor
    are those that only stand on the same ground, as a wall and an arm do.
    """
    names = {part.name for part in parts} & mechanism.links.keys()
    leaving = steps_leaving(mechanism)
    pairs: dict[frozenset[str], int] = {}
    ground = {mechanism.root}
    for link, step in steps_from(mechanism, mechanism.root).items():
        if step.start in ground and step.joint.kind not in MOVING:
            ground.add(link)
    for name in names:
        # Each step comes with the distance since the first joint that moves, or None before it.
        waiting: list = [(step, None, 0) for step in leaving[name]]
        while waiting:
            step, distance, joints = waiting.pop()
            length = float(np.linalg.norm(step.joint.T_parent_child[:3, 3]))
            if distance is not None and not step.climbs:
                distance += length
            if step.joint.kind in MOVING:
                distance, joints = distance or 0.0, joints + 1
                if distance > _SHORT:
                    continue
            if distance is not None and step.climbs:
                distance += length
            if step.end in names:
                pairs[frozenset((name, step.end))] = joints
                continue
            onward = [on for on in leaving[step.end] if on.end != step.start]
            if step.climbs and step.end in ground:
                onward = [on for on in onward if on.climbs]
            waiting += [(on, distance, joints) for on in onward]
    return pairs


def capsule_between(radius: float, start: np.ndarray, end: np.ndarray) -> Shape:
    return capsule(radius, float(np.linalg.norm(end - start))).moved(frames.pose_along(start, end))


def _bounds(shape: Shape) -> np.ndarray:
    """(2, 3): the lowest and the highest corner of a box around the shape."""
    points = hull_points([shape])
    return np.array([points.min(axis=0) - shape.padding, points.max(axis=0) + shape.padding])
