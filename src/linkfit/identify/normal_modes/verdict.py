"""What a fit of oscillators says of itself."""

from collections.abc import Iterator

from linkfit.identify.misfit import ONLY_LARGE, stays_large
from linkfit.identify.modes.result import NotModes, listed, modes_miss
from linkfit.identify.normal_modes import model
from linkfit.identify.normal_modes.harmonics import DISTORTED
from linkfit.identify.normal_modes.model import Trained
from linkfit.identify.normal_modes.sweeps import sweeps_among
from linkfit.identify.normal_modes.terms import most_searched
from linkfit.vibration.modes import Modes

_POOR = 0.08  # A held-out error.
_GROWS = 1.5  # A damping ratio at the smallest swing, over that at the largest.


def sentences(
    trained: Trained, modes: Modes, not_modes: NotModes, with_phases: float
) -> Iterator[str]:
    """Complex shapes have the held-out error `with_phases`, or infinity if none were tried."""
    network, error = trained.network, trained.held_out_error
    share = f"{100 * error:.3g}% of the response's RMS"
    yield f"On held-out rows of a free run, {modes_miss(modes.count)} {share}."
    if max(error, trained.training_error) > model.LACKING * with_phases:
        yield (
            "The outputs do not swing in phase, as where a damper acts at one place. The "
            f"frequencies and damping are those of complex shapes, which miss {with_phases:.1%}. "
            f"The model has the nearest real ones, and misses {trained.training_error:.0%} of the "
            "training rows."
        )
    elif model.may_interact(network):
        yield (
            "The modes change with amplitude, and leave more than noise. They may act on each "
            "other, which the model lacks. So the error bars are widened, and a motion with "
            "another mix of the modes may be predicted poorly."
        )
    elif error > _POOR and (times := model.above_noise(network)) > model.LACKING:
        yield (
            f"That is {times:.1f} times the noise, so the model lacks something, and its values "
            "may be off by more than their error bars. Look in the report for a hand, a force or "
            "another mode."
        )
    poles = modes.poles[: modes.count]
    for group in [] if modes.input else sweeps_among(network, poles, doubtful=True):
        yield (
            f"The modes at {listed(modes.frequencies[group].tolist())} Hz never beat, so they may "
            "be one that changes with its swing, as a joint's does. `modes=` sets their number."
        )
    if not modes.input:
        if stays_large(max(network.modes, key=network.energy).runs):
            yield ONLY_LARGE
        yield from _of_rubbing(modes)
    if len(not_modes.harmonics) > DISTORTED:
        yield "So many harmonics may come from an overloaded sensor, which biases damping."
    if (searched := most_searched(network)) < modes.count:
        yield f"Only the strongest {searched} modes were tried with nonlinear terms."


def _of_rubbing(modes: Modes) -> Iterator[str]:
    for number, (one, listed_one) in enumerate(
        zip(modes.oscillators, modes.damping, strict=True), 1
    ):
        _, (at_largest,) = one.at_amplitude(one.amplitude[0])
        if {"dry", "sigmoid"} & {*one.terms} and listed_one > _GROWS * at_largest:
            yield (
                f"Friction makes the damping of mode {number} grow as it dies away: from "
                f"{100 * at_largest:.2g}% at the largest swing to the listed value at the smallest."
            )
