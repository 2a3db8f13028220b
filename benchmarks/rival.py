"""A solver with its default settings on a model file: `python -m benchmarks.rival highs|scip FILE S`.

Each finding is a line of JSON on stderr, so that it is known even if the solver then has to be stopped.
"""

import json
import sys
from typing import Any


def report(**found: object) -> None:
    print(json.dumps(found), file=sys.stderr, flush=True)


def highs(path: str, seconds: float) -> None:
    import highspy

    solver = highspy.Highs()
    if solver.readModel(path) == highspy.HighsStatus.kError:
        sys.exit(f"HiGHS cannot read {path}")
    run_highs(solver, seconds)


def run_highs(solver: Any, seconds: float) -> None:
    import highspy

    solver.setOptionValue("time_limit", seconds)
    solver.cbMipImprovingSolution.subscribe(
        lambda call: report(objective=call.data_out.objective_function_value)
    )
    solver.run()
    info = solver.getInfo()
    if info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        report(objective=info.objective_function_value)
    report(status=solver.modelStatusToString(solver.getModelStatus()).lower(), bound=info.mip_dual_bound)


def scip(path: str, seconds: float) -> None:
    import pyscipopt

    def found(model: Any, _: object) -> None:
        report(objective=model.getSolObjVal(model.getBestSol()))

    solver = pyscipopt.Model()
    solver.readProblem(path)
    solver.setParam("limits/time", seconds)
    solver.attachEventHandlerCallback(found, [pyscipopt.SCIP_EVENTTYPE.BESTSOLFOUND])
    solver.optimize()
    if solver.getNSols():
        found(solver, None)
    report(status=solver.getStatus().replace("timelimit", "time limit reached"), bound=solver.getDualbound())


if __name__ == "__main__":
    name, file, limit = sys.argv[1:]
    {"highs": highs, "scip": scip}[name](file, float(limit))
