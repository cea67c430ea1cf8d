"""A model as CasADi functions, for users' own optimisers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import casadi as ca

from linkfit.exporters import Contents
from linkfit.exporters.functions import functions_of, shapes_left_out, signature
from linkfit.files.model import Model
from linkfit.network import Network
from linkfit.network.network import GRAPH_LOCK


def to_casadi(model: Model) -> dict[str, ca.Function]:
    """A robot's or vibration model's functions, with named arguments and all fitted values.

    Vectors are columns, and matrices have their natural shapes. Friction is in steady state.
    """
    return {name: _function(name, net) for name, net in functions_of(model).networks.items()}


def contents(model: Model) -> Contents:
    networks, lacking = functions_of(model)
    files = {}
    # CasADi writes the form that Function.load reads only to a path.
    with TemporaryDirectory() as folder, GRAPH_LOCK:
        for name, network in networks.items():
            path = Path(folder, f"{name}.casadi")
            _function(name, network).save(str(path))
            files[path.name] = path.read_bytes()
    written = [signature(name, network) for name, network in networks.items()]
    return Contents(files, written, lacking + shapes_left_out(model))


def _function(name: str, network: Network) -> ca.Function:
    with GRAPH_LOCK:
        given = {key: ca.SX.sym(key, *shape) for key, shape in network.inputs.items()}
        results = network.apply(**given)
        return ca.Function(name, [*given.values()], [*results.values()], [*given], [*results])
