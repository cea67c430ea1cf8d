"""`linkfit learn`."""

from time import perf_counter

from linkfit.api.learning import learn_ik
from linkfit.api.loading import save
from linkfit.api.measure import try_solver
from linkfit.cli import options
from linkfit.cli.fit_outputs import after_failure, check_fit_outputs
from linkfit.cli.outcome import Outcome, aligned
from linkfit.report.learn import learn_page, trial_facts


def learn(
    robot: options.Source,
    /,
    *,
    output: options.ModelOutput = None,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    seed: options.Seed = None,
    threads: options.Threads = None,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Train an arm's inverse kinematics, try it on new poses, and save the model.

    Without --output, the network is only kept in the cache.
    """
    check_fit_outputs(output, report, [robot])
    arm = setup.load(robot)
    started = perf_counter()
    ik = learn_ik(arm, seed=seed, collisions=arm.has_shapes, threads=threads)
    seconds = perf_counter() - started
    trial = try_solver(ik, seed=seed or 0)
    text = [f"The network for {arm.name} ({arm.tip} in {arm.base}) was ready in {seconds:.1f} s."]
    text += aligned(trial_facts(trial, ik.task))
    if not trial.passed:
        output = None
        report, said = after_failure(report)
        text += said
    if output:
        save(ik.robot, output)
    if report:
        learn_page(ik, trial).write(report)
    summary = {"base": arm.base, "tip": arm.tip, "task": ik.task, "learn_seconds": seconds}
    summary |= trial.summary()
    return Outcome(text, summary, trial.passed, files={"output": output, "report": report})
