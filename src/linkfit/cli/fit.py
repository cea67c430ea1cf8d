"""`linkfit fit`: one subcommand for each kind of model."""

from cyclopts import App

# Import paths, so that only the subcommand that runs is loaded.
KINDS = {
    "oscillator": "linkfit.cli.fit_oscillator:oscillator",
    "modes": "linkfit.cli.fit_modes:modes",
}

fit = App(name="fit", help="Fit a model to measurements.")
for order, (name, path) in enumerate(KINDS.items()):
    fit.command(path, name=name, sort_key=order)
