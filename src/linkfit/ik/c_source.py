"""The solver as C, one target at a time, for export and for the GPU.

The steps, the nets and the schedules are the SIMD search's own. Only the loops around them are
written again, in the two templates. The includer defines LOCAL, TABLE and LOWER_TO.
"""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from linkfit.ik import plan, screen, steps
from linkfit.ik.engine import Engine
from linkfit.ik.problem import TURN
from linkfit.ik.status import Status
from linkfit.network.backends import c


def _filled(name: str, **values: object) -> str:
    return Template(files("linkfit.ik").joinpath(name).read_text()).substitute(values)


def _table(name: str, values: object, real: str = "double") -> str:
    return f"TABLE {real} {name}[] = {c.table(np.asarray(values), real)};\n"


def _constants(engine: Engine) -> dict[str, int]:
    n = engine.problem.arm.joints
    sizes = {"JOINTS": n, "STATE": n + len(steps.STATE), "HEADER": len(screen.HEADER)}
    sizes |= {"STAGE": len(plan.STAGE.names or ()), "WIDEST": 1}
    if engine.encoding and engine.proposer:
        m, nets = engine.encoding.joints, (engine.proposer.quick, engine.proposer.thorough)
        sizes |= {"PROPOSED": m, "WIDEST": max(max(net.widths) for net in nets)}
        sizes["HIDDEN"] = max(max(net.widths[:-1]) for net in nets)
        sizes["QUICK_HEADS"], sizes["THOROUGH_HEADS"] = (
            net.widths[-1] // (1 + 2 * m) for net in nets
        )
    named = {
        plan: "BRANCHES ROOM QUICK FIXED SURE HINT SURPRISE",
        screen: "VERDICT SWIVEL",
        steps: "ARRIVED GAVE_UP STALLED",
    }
    return (
        sizes
        | {name: getattr(module, name) for module, names in named.items() for name in names.split()}
        | {
            name: n + getattr(steps, name)
            for name in ("AGE", "VOLUME", "POSITION_ERROR", "ROTATION_ERROR")
        }
        | {name.upper(): k for k, name in enumerate(plan.STAGE.names or ())}
        | {status.name: status.code for status in Status}
    )


def _shared(engine: Engine) -> str:
    arm = engine.problem.arm
    parts = [
        "enum {\n" + ",\n".join(f"    {k} = {v}" for k, v in _constants(engine).items()) + "\n};\n"
    ]
    tables = {"period": TURN * arm.periodic, "units": arm.units, "home": arm.home}
    tables |= {"tolerance": np.array(engine.tolerance), "no_tolerance": np.zeros(2)}
    parts += [_table(name, values) for name, values in tables.items()]
    parts.append(_table("fixed_starts", engine.starts, "float"))
    if engine.encoding and engine.proposer:
        for name, net in (("quick", engine.proposer.quick), ("thorough", engine.proposer.thorough)):
            weights = np.concatenate([np.vstack([b, w]).ravel() for w, b in net.layers])
            parts += [
                _table(f"{name}_weights", weights, "float"),
                _table(f"{name}_widths", [*net.widths, 0], "int"),
            ]
        parts.append(c.definition("decode", engine.encoding.decoder.function, "float"))
    return "\n".join(
        [
            *parts,
            _filled("shared.c.in", turn=TURN, merge=plan.MERGE, learned=int(bool(engine.proposer))),
        ]
    )


def _search(engine: Engine) -> str:
    problem, p = engine.problem, f"{engine.problem.task}_"
    # Clipped below, because NVRTC has no infinity that can stand in a table.
    schedules = {"for_one": engine.schedule_for_one, "for_all": engine.schedule_for_all}
    parts = [
        _table(p + name, structured_to_unstructured(s).clip(max=1e30), "float")
        for name, s in schedules.items()
    ]
    parts.append(c.definition(f"{p}rough_step", engine.rough.function, "float"))
    exact = [engine.screen, engine.polish, *([] if problem.redundant else [engine.twin])]
    parts += [c.definition(p + network.name, network.function) for network in exact]
    search = _filled(
        "search.c.in",
        p=p,
        task=problem.task,
        width=problem.task.width,
        aim=steps.aim_width(problem),
        seen=engine.screen.outputs["row"][0],
        learned=int(bool(engine.proposer)),
        twins=int(not problem.redundant),
        paired=int(problem.paired),
        **{f"stages_{name}": len(schedule) for name, schedule in schedules.items()},
        near=plan.NEAR,
        frail=plan.FRAIL,
        folded=plan.FOLDED,
        twin_reach=plan.TWIN_REACH,
        twin_share=plan.TWIN_SHARE,
    )
    return "\n".join([*parts, search])


def solver_source(engines: Sequence[Engine]) -> str:
    """`<task>_first`, `_every` and `_nearest` for each engine of one arm."""
    richest = max(engines, key=lambda engine: bool(engine.proposer))
    return "\n".join([_shared(richest), *map(_search, engines)])
