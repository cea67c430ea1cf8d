"""The forces in a compiled MuJoCo model: friction, the actuators' reach, and what is left out."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf
from typing import Any

import mujoco
import numpy as np

_TRANSMISSION = mujoco.mjtTrn
_GAIN, _DYNAMICS = mujoco.mjtGain, mujoco.mjtDyn
#: An activation with one of these dynamics settles at the control.
_FOLLOWING = (_DYNAMICS.mjDYN_NONE, _DYNAMICS.mjDYN_FILTER, _DYNAMICS.mjDYN_FILTEREXACT)
_GROUPS = range(31)  # Those that `actuatorgroupdisable` can name.
_ANY = np.array([-inf, inf])


def disabled(model: Any, *flags: str) -> bool:
    """Whether <option><flag> turns any of these off."""
    bits = sum(int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}")) for flag in flags)
    return bool(model.opt.disableflags & bits)


def drive_terms(model: Any) -> np.ndarray:
    """(degrees of freedom, 3): armature, damping and friction loss, as far as they act."""
    terms = np.c_[model.dof_armature, model.dof_damping, model.dof_frictionloss]
    terms[:, :2] += actuator_terms(model)
    if disabled(model, "DAMPER"):
        terms[:, 1] = 0
    if disabled(model, "FRICTIONLOSS", "CONSTRAINT"):
        terms[:, 2] = 0
    return terms


def actuator_terms(model: Any) -> np.ndarray:
    """(degrees of freedom, 2): the armature and damping that a joint's own actuators add to it."""
    terms = np.zeros((model.nv, 2))
    for a in np.flatnonzero(_on_joints(model)):
        gear = model.actuator_gear[model.actuator_outadr[a], 0]
        own = np.array([model.actuator_armature[a], model.actuator_damping[a]])
        terms[model.jnt_dofadr[model.actuator_trnid[a, 0]]] += gear**2 * own
    return terms


def _on_joints(model: Any) -> np.ndarray:
    """(actuators,): whether each drives one joint directly."""
    kinds = [int(_TRANSMISSION.mjTRN_JOINT), int(_TRANSMISSION.mjTRN_JOINTINPARENT)]
    return np.isin(model.actuator_trntype, kinds)


def effort_limits(
    model: Any, drivers: Mapping[int, tuple[int, float]]
) -> tuple[np.ndarray, dict[int, list[str]]]:
    """Each joint's effort limit in its weaker direction, and in words what that leaves out.

    `drivers` has the joint that each follower mimics, and the multiplier.
    """
    ranges: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
    on_tendons: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
    unused, on_joints = defaultdict(list), _on_joints(model)
    for a in filter(lambda a: _acts(model, a), range(model.nactuator)):
        kind, target = _TRANSMISSION(model.actuator_trntype[a]), model.actuator_trnid[a, 0]
        gear = model.actuator_gear[model.actuator_outadr[a], 0]
        if on_joints[a]:
            ranges[target] += _scaled(_force_range(model, a), gear)
        elif kind == _TRANSMISSION.mjTRN_TENDON and _is_on_one_joint(model, target):
            force = _force_range(model, a)
            if model.tendon_actfrclimited[target]:
                force = force.clip(*model.tendon_actfrcrange[target])
            on_tendons[target] += _scaled(force, gear)
        elif kind == _TRANSMISSION.mjTRN_TENDON:
            for j in pulled(model, target):
                unused[j].append("the force limits of actuators on tendons")
        elif kind in (_TRANSMISSION.mjTRN_SITE, _TRANSMISSION.mjTRN_SLIDERCRANK):
            sites = [site for site in model.actuator_trnid[a] if site >= 0]
            for j in set().union(*(above(model, body) for body in model.site_bodyid[sites])):
                unused[j].append("the force limits of actuators on sites and slider-cranks")
    for tendon, force in on_tendons.items():
        wrap = model.tendon_adr[tendon]
        ranges[model.wrap_objid[wrap]] += _scaled(force, model.wrap_prm[wrap])
    together = _with_followers({j: _clamped(model, j, own) for j, own in ranges.items()}, drivers)
    limits = np.empty(model.njnt)
    for j in range(model.njnt):
        reach = together.get(j, _clamped(model, j, _ANY))
        limits[j] = min(-reach[0], reach[1])
        if limits[j] <= 0:
            limits[j] = inf
            unused[j].append("an effort limit that allows one direction only")
    return limits, unused


def _clamped(model: Any, j: int, reach: np.ndarray) -> np.ndarray:
    return reach.clip(*model.jnt_actfrcrange[j]) if model.jnt_actfrclimited[j] else reach


def _with_followers(
    ranges: Mapping[int, np.ndarray], drivers: Mapping[int, tuple[int, float]]
) -> dict[int, np.ndarray]:
    """Each joint's range of efforts, with what its followers' actuators add by virtual work."""
    together = dict(ranges)
    for j, reach in ranges.items():
        for _ in drivers:  # No chain is longer, except a circle, which is refused later.
            if j not in drivers:
                break
            j, multiplier = drivers[j]
            reach = _scaled(reach, multiplier)
            together[j] = together.get(j, 0.0) + reach
    return together


def _acts(model: Any, a: int) -> bool:
    """Whether an actuator is switched on, and is more than a brake."""
    group = int(model.actuator_group[a])
    if disabled(model, "ACTUATION") or (
        group in _GROUPS and model.opt.disableactuator >> group & 1
    ):
        return False
    by_speed_alone = (
        _GAIN(model.actuator_gaintype[a]) == _GAIN.mjGAIN_AFFINE
        and not model.actuator_gainprm[a, :2].any()
    )
    return bool(model.actuator_biastype[a] or not by_speed_alone)


def _force_range(model: Any, a: int) -> np.ndarray:
    """(2,): the least and the most force of an actuator, before its gear."""
    force, control = _ANY, model.actuator_ctrladr[a]
    fixed_gain = _GAIN(model.actuator_gaintype[a]) == _GAIN.mjGAIN_FIXED
    if fixed_gain and not model.actuator_biastype[a] and model.actuator_plugin[a] < 0:
        follows = _DYNAMICS(model.actuator_dyntype[a]) in _FOLLOWING
        if follows and model.actuator_ctrllimited[control] and not disabled(model, "CLAMPCTRL"):
            force = model.actuator_ctrlrange[control]
        if model.actuator_actlimited[a]:
            force = force.clip(*model.actuator_actrange[a])
        force = _scaled(force, model.actuator_gainprm[a, 0])
    if model.actuator_forcelimited[a]:
        force = force.clip(*model.actuator_forcerange[a])
    return force


def _scaled(ends: np.ndarray, factor: float) -> np.ndarray:
    return np.sort(ends * factor) if factor else np.zeros(2)


def _is_on_one_joint(model: Any, tendon: int) -> bool:
    kind = model.wrap_type[model.tendon_adr[tendon]]
    return bool(model.tendon_num[tendon] == 1 and kind == int(mujoco.mjtWrap.mjWRAP_JOINT))


def above(model: Any, body: int) -> set[int]:
    """The joints that move a body."""
    joints: set[int] = set()
    while body:
        joints.update(np.flatnonzero(model.jnt_bodyid == body).tolist())
        body = model.body_parentid[body]
    return joints


def pulled(model: Any, tendon: int) -> set[int]:
    """The joints that can change a tendon's length."""
    wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
    kinds, objects = model.wrap_type[wraps], model.wrap_objid[wraps]
    if kinds[0] == int(mujoco.mjtWrap.mjWRAP_JOINT):
        return set(objects.tolist())
    sites = objects[kinds == int(mujoco.mjtWrap.mjWRAP_SITE)]
    paths = [above(model, body) for body in model.site_bodyid[sites]]
    return set.union(*paths) - set.intersection(*paths)


def unmodelled(model: Any) -> dict[int, tuple[str, ...]]:
    """For each joint, the forces on it that linkfit's dynamics have no term for."""

    def having(*fields: str) -> list[int]:
        return sorted({int(k) for field in fields for k in np.nonzero(getattr(model, field))[0]})

    springs, dampers = not disabled(model, "SPRING"), not disabled(model, "DAMPER")
    joints: dict[str, set[int]] = defaultdict(set)
    tendons = having("tendon_frictionloss", "tendon_armature")
    if springs:
        joints["joint springs"].update(having("jnt_stiffness", "jnt_stiffnesspoly"))
        tendons += having("tendon_stiffness", "tendon_stiffnesspoly")
    if dampers:
        joints["nonlinear damping"].update(model.dof_jntid[having("dof_dampingpoly")].tolist())
        tendons += having("tendon_damping", "tendon_dampingpoly")
    on_joints, nonlinear = _on_joints(model), having("actuator_dampingpoly")
    for a in having("actuator_armature", "actuator_damping", "actuator_dampingpoly"):
        if not on_joints[a]:
            tendons.append(model.actuator_trnid[a, 0])
        elif dampers and a in nonlinear:
            joints["nonlinear damping"].add(int(model.actuator_trnid[a, 0]))
    for tendon in tendons:
        joints["tendon forces"] |= pulled(model, tendon)
    if not disabled(model, "GRAVITY"):
        # What a joint's own actuator compensates is part of its effort, as linkfit has it.
        actuated = set(having("jnt_actgravcomp"))
        for body in having("body_gravcomp"):
            joints["gravity compensation (gravcomp)"] |= above(model, body) - actuated
    for body in np.flatnonzero(model.body_plugin >= 0).tolist():
        joints["plugins"] |= above(model, body)
    if model.opt.density or model.opt.viscosity:
        joints["fluid forces"].update(range(model.njnt))
    acted_on = sorted(set().union(*joints.values()))
    return {j: tuple(kind for kind, own in joints.items() if j in own) for j in acted_on}
