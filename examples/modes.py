"""The modes of three masses on springs, from one hammer hit. Writes masses.linkfit."""

import numpy as np
from scipy.signal import lsim

import linkfit

stiffness = 4000 * np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 1]])  # N/m, between masses of 1 kg.
damping = 0.5 * np.eye(3) + 2e-4 * stiffness
time = np.arange(4000) / 500
force = 100 * np.exp(-(((time - 0.1) / 0.008) ** 2))  # On the first mass.

A = np.block([[np.zeros((3, 3)), np.eye(3)], [-stiffness, -damping]])
_, motion, _ = lsim((A, np.eye(6)[:, [3]], np.eye(6)[:3], np.zeros((3, 1))), force, time)
motion += np.random.default_rng(0).normal(0, 0.01 * motion.std(), motion.shape)

records = [linkfit.Signals(time, x, force, f"x{k}") for k, x in enumerate(motion.T, 1)]
modes = linkfit.fit_modes(records, "receptance", band=(1, 30)).model
truth = np.sqrt(np.linalg.eigvalsh(stiffness)) / (2 * np.pi)
print("True frequencies:", truth.round(3), "Hz")
for hertz, ratio, shape in zip(modes.frequencies, modes.damping, modes.shapes.T, strict=True):
    print(f"{hertz:.3f} Hz, damping ratio {ratio:.4f}, shape {shape.round(2)}")
linkfit.save(modes, "masses.linkfit")
