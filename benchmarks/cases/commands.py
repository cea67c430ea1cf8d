"""Each command as a whole process, with warm caches. No peer has a command line."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from common import environment

from cases.case import Case, job
from cases.jobs import BOX, GOAL, HOME


def run(words: str) -> None:
    line = [sys.executable, "-m", "linkfit", *words.split()]
    done = subprocess.run(line, env=environment(False), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"linkfit {words} failed:\n{done.stdout}{done.stderr}")


def view() -> None:
    """Until it prints its address."""
    line = [sys.executable, "-m", "linkfit", "view", "ur5e"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        next(text for text in server.stdout if text.startswith(b"Open"))
        server.kill()


def commands(size: int) -> Iterator[Case]:
    start, goal, box = (",".join(map(str, values)) for values in (HOME, GOAL, BOX))
    for rows in (1, 100, size):
        yield job("linkfit fk", f"{rows:,}", partial(run, f"fk ur5e q{rows}.csv -o out.csv"))
        yield job("linkfit ik", f"{rows:,}", partial(run, f"ik ur5e poses{rows}.csv -o out.csv"))
    for name, words in {
        "info": "ur5e",
        "learn": "ur5e -o out.linkfit",
        "plan": f"ur5e --start={start} --goal={goal} --scene cell.yaml -o motion.csv",
        "check": "ur5e motion.csv --scene cell.yaml",
        "follow": "ur5e path.csv -o out.csv",
        "throw": "ur5e --target 2,0,0.3 -o out.csv",
        "excite": f"ur5e --box={box} --start={start} -o out.csv",
        "calibrate": "ur5e survey.csv -o out.linkfit",
        "fit dynamics": "ur5e log20.csv -o fitted.linkfit",
        "predict": "fitted.linkfit log20.csv -o out.csv",
        "export": "fitted.linkfit --to c -o fitted",
        "fit oscillator": "record.csv --input u --output x",
        "fit modes": "hit.csv --input force --output a1,a2",
        "demo": "",
        "reproduce": "",
    }.items():
        yield job(f"linkfit {name}", "", partial(run, f"{name} {words}"))
    yield job("linkfit view", "", view)


def cases(size: int) -> Iterator[tuple[str, Iterator[Case]]]:
    yield "Commands", commands(size)
