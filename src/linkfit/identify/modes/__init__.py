"""Modes from frequency responses, or from records of force and response."""

from linkfit.identify.modes.fit import ModesFit, fit_modes
from linkfit.identify.modes.predict import predict_modes
from linkfit.identify.modes.spectra import estimate_response

__all__ = ["ModesFit", "estimate_response", "fit_modes", "predict_modes"]
