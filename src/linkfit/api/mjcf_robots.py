"""What an MJCF file adds to a robot beyond its links and joints: gravity, and the drive."""

from dataclasses import replace

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.robot.chain import STANDARD_GRAVITY, link_frames
from linkfit.robot.description import Chain, Mechanism, Setup
from linkfit.robot.drive import Drive
from linkfit.section import Section

#: The section of a model that keeps the file.
MJCF = "mjcf"
#: MuJoCo's friction loss is a step at standstill. This rounds it off within about 0.01 rad/s.
_SHARPNESS = 500.0


def with_gravity(mechanism: Mechanism, setup: Setup, file: Section) -> Setup:
    gravity = file.arrays["gravity"]
    if setup.gravity is not None or np.array_equal(gravity, [0, 0, -STANDARD_GRAVITY]):
        return setup
    T_base_root = link_frames(mechanism, setup)[mechanism.root][1]
    return replace(setup, gravity=T_base_root[:3, :3] @ gravity)


def check_untied(chain: Chain, file: Section, source: str) -> None:
    for joint in (*chain.joint_names, *(body.joint for body in chain.bodies)):
        if how := file.facts["tied"].get(joint):
            raise LinkfitError(
                f"{source}: joint {joint!r} is held by {how}, and linkfit can follow only a linear "
                "equality of two joints. Choose a --tip before it, or remove that <equality>."
            )


def stated_drive(chain: Chain, file: Section) -> Drive | None:
    """The file's armature, damping and friction loss. A follower's go to its driver."""
    stated = dict(zip(file.facts["joints"], file.arrays["drive"], strict=True))
    totals = np.zeros((len(chain.joint_names), 3))
    for body in chain.bodies:
        totals[body.variable] += stated[body.joint] * abs(body.multiplier) ** np.array([2, 2, 1])
    if not totals.any():
        return None
    idle = Drive.idle(chain.joint_names)
    weights = dict(zip(("rotor", "viscous", "sigmoid"), totals.T.copy(), strict=True))
    weights["sharpness"] = np.full(len(totals), _SHARPNESS)
    return replace(idle, weights={**idle.weights, **weights})


def with_stated_drive(learned: dict[str, Section], chain: Chain) -> dict[str, Section]:
    """Until one is fitted, the drive is the file's, for whichever joints the chain now has."""
    if "drive" in learned and not learned["drive"].facts.get("stated"):
        return learned
    others = {name: section for name, section in learned.items() if name != "drive"}
    if (drive := stated_drive(chain, learned[MJCF])) is None:
        return others
    section = drive.to_section()
    return others | {"drive": replace(section, facts={**section.facts, "stated": True})}


def mjcf_notes(file: Section) -> list[str]:
    unread = file.facts["unread"]
    return [f"The dynamics leave out the file's {', '.join(unread)}."] * bool(unread)
