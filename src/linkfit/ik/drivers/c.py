"""The driver for one target, as C for export and for the GPU.

An engine's Networks become functions and its tables arrays, and the templates add the loops. The
includer defines LOCAL, TABLE and LOWER_TO. With a cover, answers are free of self-collision,
unless it also defines LINKFIT_NO_COLLISIONS.
"""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from linkfit.ik import decisions, schedule, steps
from linkfit.ik.engine import Engine, Search
from linkfit.ik.status import Status
from linkfit.network import Network
from linkfit.network.backends import c

if TYPE_CHECKING:
    from linkfit.ik.coarse.cover import CoarseCover

NO_WINNER = 2**30  # Later than any start.
_GJK_STEPS = 16  # Hulls that are not parted by then count as touching. Most need two or three.


def library_source(engines: Sequence[Engine], cover: "CoarseCover | None") -> str:
    """`<task>_solve` and `<task>_solve_all`, for engines of one arm that share their nets."""
    parts = _shared(engines[0], cover)
    for engine in engines:
        p = f"{engine.problem.task}_"
        parts += [*_first(engine, p), *_every(engine, p), *_solve(engine, p)]
    return "\n".join(parts)


def search_source(engine: Engine, cover: "CoarseCover | None") -> str:
    """Only the search: `search_first`, `search_every` and `search_nearest`."""
    return "\n".join(
        [*_shared(engine, cover), *_first(engine, "search_"), *_every(engine, "search_")]
    )


def _template(name: str) -> str:
    return files("linkfit.ik.drivers").joinpath(name).read_text()


def _filled(name: str, engine: Engine, **values: object) -> str:
    widest = max((max(net.widths) for net in engine.nets.values()), default=1)
    template = Template(_template(name))
    return template.substitute(values, learned=int(bool(engine.nets)), widest=widest)


def enum(values: Mapping[str, int], prefix: str = "") -> str:
    return "enum {\n" + ",\n".join(f"    {prefix}{k} = {v:d}" for k, v in values.items()) + "\n};\n"


def c_table(name: str, values: ArrayLike, real: str = "double") -> str:
    if real == "double":  # NVRTC has no infinity that can stand in a table.
        values = np.clip(values, -np.finfo(float).max, np.finfo(float).max)
    return f"TABLE {real} {name}[] = {c.table(values, real)};\n"


def _functions(p: str, networks: Iterable[Network | None], real: str = "double") -> list[str]:
    return [c.definition(p + net.name, net.function, real) for net in networks if net]


def _constants(n: int) -> dict[str, int]:
    """The columns and codes that the templates name, for `n` joints."""
    values = {
        "JOINTS": n,
        "STATE": n + len(steps.STATE),
        "HEADER": len(decisions.HEADER),
        "VERDICT": len(decisions.VERDICT),
        "SLIDER": n + decisions.START + n,
        "STAGE": len(schedule.Stage._fields) - 1 + len(schedule.Rule._fields),
        "CLOSEST_PHASES": len(schedule.CLOSEST_WEIGHTS),
        "RULE_SOFT": schedule.Rule._fields.index("soft"),
        "NO_WINNER": NO_WINNER,
    }
    for module, offset, names in (
        (schedule, 0, "BRANCHES ROOM MAX_STARTS RETRY_STARTS CLOSEST_STARTS"),
        (schedule, 0, "DESCENT_STEPS BRIEF_STEPS HALFWAY_STEPS"),
        (decisions, 0, "STATUS SWIVEL ACCEPTED RISK SEEK_TWIN NO_HEAD"),
        (decisions, n, "DISTANCE START"),
        (steps, n, "AGE POSITION_ERROR ROTATION_ERROR"),
    ):
        values |= {name: offset + getattr(module, name) for name in names.split()}
    values |= {code.name: code for code in (*schedule.Source, *schedule.Risk, *schedule.Ending)}
    values |= {f"STAGE_{name.upper()}": k for k, name in enumerate(schedule.Stage._fields)}
    return values | {status.name: status.code for status in Status}


def contact_source(cover: "CoarseCover") -> str:
    """`touches(q)`, for an includer that defines JOINTS."""
    poses, relative_pose, _ = cover.networks
    (pose,) = relative_pose.outputs["pose"]
    sizes = {
        "POSE": pose,
        "POSES": poses.outputs["poses"][0] // pose,
        "PAIRS": len(cover.pairs),
        "MOST_WAITING": cover.most_waiting,
        "GJK_STEPS": _GJK_STEPS,
    }
    columns = {"BALL": 5, "RADIUS": 3, "PADDING": 4, "BELOW": 3, "CHILDREN": 1, "CORNERS": 2}
    parts = [
        enum(sizes | columns),
        c_table("contact_pairs", cover.pairs, "int"),
        c_table("balls", cover.balls, "float"),
        c_table("below", cover.below, "int"),
        c_table("corners", cover.corners, "float"),
        *_functions("", cover.networks),
        _template("contact.c.in"),
    ]
    return "\n".join(parts)


def _shared(engine: Engine, cover: "CoarseCover | None") -> list[str]:
    chain = engine.problem.arm.chain
    parts = [
        enum(_constants(engine.problem.arm.joints)),
        c_table("limits", [chain.lower, chain.upper]),
        c_table("tolerance", engine.tolerance),
        c_table("near_rule", engine.rule(schedule.NEAR)),
        c_table("any_rule", engine.rule()),
    ]
    if cover:
        parts += ["#ifndef LINKFIT_NO_COLLISIONS\n#define GUARDED", contact_source(cover), "#endif"]
    if engine.encoding:
        hidden = max(max(net.widths[:-1]) for net in engine.nets.values())
        sizes = {"PROPOSED": engine.encoding.joints, "HIDDEN": hidden}
        for source, net in engine.nets.items():
            weights = np.concatenate([np.vstack([b, w]).ravel() for w, b in net.layers])
            parts.append(c_table(f"{source.name.lower()}_weights", weights, "float"))
            parts.append(c_table(f"{source.name.lower()}_widths", [*net.widths, 0], "int"))
            sizes[f"{source.name}_HEADS"] = engine.encoding.heads(net)
        parts += [enum(sizes), *_functions("", [engine.encoding.decoder], "float")]
    return [*parts, _filled("shared.c.in", engine)]


def _search(p: str, name: str, search: Search) -> list[str]:
    parts = [
        enum({f"STAGES_{name.upper()}": len(search.stages)}, p),
        c_table(p + name, [[*stage[:-1], *stage.rule] for stage in search.stages]),
        *_functions(p, [search.separation, search.twin]),
    ]
    for source, order in search.orders.items():
        parts.append(c.definition(f"{p}{source.name.lower()}_{name}", order.function, "float"))
    return parts


def _first(engine: Engine, p: str) -> list[str]:
    problem = engine.problem
    return [
        enum({"AIM": steps.aim_width(problem), "SEEN": engine.screen.outputs["row"][0]}, p),
        c_table(f"{p}home", problem.arm.home),
        c_table(f"{p}starts", engine.starts, "float"),
        *_functions(p, [engine.rough, engine.soft_rough], "float"),
        *_functions(p, [engine.screen, engine.polish, engine.judge]),
        *_search(p, "for_one", engine.for_one),
        _filled("first.c.in", engine, p=p, soft=int(bool(engine.soft_rough))),
    ]


def _every(engine: Engine, p: str) -> list[str]:
    sliders, slides = engine.sliding
    values = {"merge": schedule.MERGE, "rough_merge": schedule.ROUGH_MERGE}
    values |= {"descent_damping": schedule.DESCENT_DAMPING, "retry_weight": engine.retry_weight}
    return [
        enum({"SLIDERS": sliders, "SLIDES": slides}, p),
        c_table(f"{p}risk_by_count", schedule.risk_by_count(engine.problem.paired), "int"),
        *_functions(
            p, [engine.slider, engine.slide, engine.verify, engine.descent, engine.balance]
        ),
        *_search(p, "for_all", engine.for_all),
        _filled("every.c.in", engine, p=p, twins=int(bool(engine.for_all.twin)), **values),
    ]


def _solve(engine: Engine, p: str) -> list[str]:
    parts = _first(engine.unlimited, f"{p}unlimited_") if engine.unlimited else []
    return [
        *parts,
        c_table(f"{p}retry_starts", engine.retry_starts),
        c_table(f"{p}closest_starts", engine.starts[: schedule.CLOSEST_STARTS]),
        c_table(f"{p}closest_weights", schedule.CLOSEST_WEIGHTS),
        *_functions(p, [engine.cause]),
        _filled("solve.c.in", engine, p=p, limited=int(bool(engine.unlimited))),
    ]
