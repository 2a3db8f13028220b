"""Are `optimal`, `infeasible` and the bounds true, whichever two features meet?"""
