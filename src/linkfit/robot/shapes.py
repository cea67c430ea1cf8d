"""The links' shapes, on the bodies that carry them."""

from linkfit.collision.shapes import Part
from linkfit.robot.chain import link_frames
from linkfit.robot.description import Mechanism, Setup


def placed_parts(mechanism: Mechanism, setup: Setup) -> list[Part]:
    """A part for each link that has shapes."""
    parts = []
    for name, (body, T_body_link) in link_frames(mechanism, setup).items():
        if shapes := mechanism.links[name].shapes:
            parts.append(Part(name, body, tuple(shape.moved(T_body_link) for shape in shapes)))
    return parts


def why_unknown(mechanism: Mechanism, setup: Setup) -> str | None:
    """Why the arm's shapes are not known, as a sentence; or None if they are."""
    for link in mechanism.links.values():
        if link.shape_faults:
            return link.shape_faults[0]
    if not any(part.body >= 0 for part in placed_parts(mechanism, setup)):
        return f"{mechanism.name} has no collision shapes."
    return None
