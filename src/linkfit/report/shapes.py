"""What is checked for collision on an arm, and what is not, in words and as data."""

from collections import defaultdict
from dataclasses import dataclass, field

from linkfit.motion.constraints.position import resting_posture
from linkfit.report.page import Page
from linkfit.robot.robot import Robot
from linkfit.robot.shapes import shape_notes, swept_links


@dataclass(frozen=True)
class ShapeFacts:
    """`left_out` has the `links` and the `reason` of each pair that is not checked.

    `swept` has the links that stand for their whole travel, each with the joints that move it.
    """

    why_no_shapes: str | None
    shape_faults: list[str]
    shaped_links: list[str] = field(default_factory=list)
    visual_links: list[str] = field(default_factory=list)
    swept: dict[str, list[str]] = field(default_factory=dict)
    left_out: list[dict] = field(default_factory=list)
    shape_notes: list[str] = field(default_factory=list)

    def headline(self) -> str:
        if self.why_no_shapes:
            return "unknown, so collisions cannot be checked"
        return f"known, for {len(self.shaped_links)} links"

    def sentences(self) -> list[str]:
        if self.why_no_shapes:
            others = [fault for fault in self.shape_faults if fault not in self.why_no_shapes]
            return [self.why_no_shapes, *others]
        sentences = [*self.shape_faults, *self.shape_notes]
        if self.visual_links:
            links = ", ".join(self.visual_links)
            sentences.append(f"For want of a <collision>, the <visual> is taken for {links}.")
        if self.swept:
            joints = dict.fromkeys(joint for own in self.swept.values() for joint in own)
            sentences.append(
                f"{', '.join(self.swept)} may be anywhere in the travel of {', '.join(joints)}. "
                "Say where those stand with `lock=`."
            )
        return sentences

    def pair_rows(self) -> list[list[str]]:
        """A header, then for each reason and link, the links that it is not checked against."""
        others = defaultdict(list)
        for pair in self.left_out:
            first, second = pair["links"]
            others[pair["reason"], first].append(second)
        rows = [[link, reason, ", ".join(names)] for (reason, link), names in others.items()]
        return [["Link", "Because", "Is not checked against"], *rows] if rows else []

    def add_to(self, page: Page, robot: Robot) -> None:
        from linkfit.report.views import posture_figure  # It loads Matplotlib.

        page.heading("Collisions")
        caption = "The arm's collision shapes."
        if self.why_no_shapes:
            caption = "Thin rods stand for the shapes that are not known."
        page.figure(posture_figure(robot, resting_posture(robot)), caption)
        for sentence in self.sentences():
            page.paragraph(sentence)
        if rows := self.pair_rows():
            page.table(rows)
        elif not self.why_no_shapes:
            page.paragraph("Each pair of links that move against each other is checked.")


def shape_facts(robot: Robot) -> ShapeFacts:
    links = robot.mechanism.links.values()
    faults = list(dict.fromkeys(fault for link in links for fault in link.shape_faults))
    if not robot.has_shapes:
        return ShapeFacts(robot.why_no_shapes, faults)
    arm, notes = robot.checker(None).arm, shape_notes(robot.mechanism, robot.setup)
    return ShapeFacts(
        None,
        faults,
        shaped_links=list(dict.fromkeys(part.name for part in arm.parts)),
        visual_links=[link.name for link in links if link.shapes_are_visual and link.shapes],
        swept=swept_links(robot.mechanism, robot.setup),
        left_out=[{"links": pair, "reason": reason} for pair, reason in arm.left_out.items()],
        shape_notes=notes,
    )
