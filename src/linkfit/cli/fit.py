"""`linkfit fit`: one subcommand for each kind of model."""

from cyclopts import App

# Import paths, so that only the subcommand that runs is loaded.
KINDS = {
    "dynamics": ("linkfit.cli.fit_dynamics:dynamics", "Fit an arm's inertias and friction."),
    "oscillator": ("linkfit.cli.fit_oscillator:oscillator", "Fit one degree of freedom."),
    "modes": ("linkfit.cli.fit_modes:modes", "Find the modes of a linear structure."),
}

fit = App(name="fit", help="Fit a model to measurements.")
for order, (name, (path, summary)) in enumerate(KINDS.items()):
    fit.command(path, name=name, help=summary, sort_key=order)
