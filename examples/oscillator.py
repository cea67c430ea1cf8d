"""Frequency and damping from a noisy free decay. Writes decay.linkfit."""

import numpy as np

import linkfit

frequency, damping = 2.0, 0.03  # Hz, and the share of critical damping.
time = np.arange(800) / 100
rate = 2 * np.pi * frequency
swing = np.exp(-damping * rate * time) * np.cos(np.sqrt(1 - damping**2) * rate * time)
measured = swing + np.random.default_rng(0).normal(0, 0.01, time.shape)

fit = linkfit.fit_oscillator(linkfit.Signals(time, measured))
print("Terms:", ", ".join(fit.model.terms))
print(f"Frequency: {fit.parameters['natural_frequency'].text}, truly {frequency} Hz")
print(f"Damping ratio: {fit.parameters['damping_ratio'].text}, truly {damping}")
linkfit.save(fit.model, "decay.linkfit")
