"""An arm as URDF, C and CasADi. Writes arm.urdf, and the folders arm-c and arm-casadi.

Build and check the C with: cd arm-c && gcc -std=c99 -O2 *.c -lm && ./a.out
"""

import linkfit

robot = linkfit.load("ur5e")  # Or a fitted model, such as "fitted.linkfit".

for output, form in [("arm.urdf", "urdf"), ("arm-c", "c"), ("arm-casadi", "casadi")]:
    result = linkfit.export(robot, output, to=form)
    print(f"{output} holds: {'; '.join(result.written) or 'the arm, with nothing fitted'}")
    print(f"It leaves out: {'; '.join(result.uncarried) or 'nothing'}")
