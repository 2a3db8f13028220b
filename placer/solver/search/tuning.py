"""The numbers that tune the search, by the part that they steer. None bears on whether a claim is true.

Seconds are those of work on one thread (see `Clock`), and USD are at usual prices (see `price_scale`).
"""


class Stall:
    """When a search that was given no limit and no gap stops."""

    # A step is useful if it gains this share of the plan's cost; or if it narrows the gap by so many
    # points and by this share of itself. Smaller ones come at any time, and are no sign of more.
    USEFUL_SAVING, USEFUL_PROOF, USEFUL_NARROWING = 2e-4, 1e-3, 0.25
    # It waits this share of the time that the last step took to come, and less under a narrow gap, where
    # less is at stake. It always waits so many seconds.
    PATIENCE, NARROW_GAP, PATIENCE_S = 1.0, 0.005, 2.0
    # The least wait while a proof can come, or much is still open.
    LONG_PATIENCE_S, WIDE_GAP = 15.0, 0.02


class Budget:
    """Which models a scenario gets, and their shares of the time that is left."""

    # Beyond so many layouts, or steps of paths, HiGHS seldom solves the whole model. Under the third it
    # gains nothing from the decomposition, and with so few integers it needs no plan to start from.
    MOST_LAYOUTS, MOST_STEPS, TINY_STEPS, FEW_INTEGERS = 600, 12_000, 400, 300
    # Each refinement of the whole model is a new solve.
    MOST_REFINEMENTS = 12
    # A plan in hand spares the whole model much of its tree, so the heuristics get a short turn first.
    BEFORE_WHOLE, STEPS_BEFORE_WHOLE, MOVES_BEFORE_WHOLE = 0.3, 4, 24
    # The placement is most of the cost. The rest is kept for the network and its bound.
    FOR_PLACEMENT = 0.85
    # With settled circuits it is the other way round.
    FOR_SETTLED_PLACEMENT = 0.3
    # With no plan after so many steps, the bound gets this share of a turn: it may prove that there is none.
    STEPS_BEFORE_PROVING, TURN_WITHOUT_A_PLAN = 8, 0.05
    # Pivots times rows in a turn of the branch and cut: about as long as a move of the master problem.
    WORK_A_TURN = 50_000_000
    # With fewer pairs of a workload and a campus, the bound is done before a second process has started.
    LEAST_CHOICES_FOR_A_SECOND_CORE = 50
    # The restricted MIP finds what the local search cannot, but may take long to find nothing.
    FOR_POLISH, BEFORE_POLISH = 0.5, 0.65
    FOR_A_FIRST_MIP = 0.1
    FOR_A_LATER_MIP = 0.2
    # A user waits once the search has stopped, so the network alone then gets this share of what the search
    # took, and at least so many seconds. Under the last, it is only bounded.
    AFTER_A_STALL, AFTER_THE_GAP, LEAST_S_TO_IMPROVE = (0.8, 0.12), (4.0, 0.2), 2.0
    # A command with several searches gives each little time, and a bound with no network comes at once.
    FOR_A_ROUGH_PLAN, ROUGH_S, ROUGH_GAP = 0.3, 0.5, 0.005
    # Regret is a difference between two plans, so the second is solved to this share of the first's gap.
    # Each future gets half as long as the plan took, or so many seconds.
    REGRET_GAP, REGRET_S = 0.25, 60
    # In the sequential method the network only breaks near ties, and the work is fixed so that it repeats.
    NETWORK_WEIGHT, SEQUENTIAL_S_A_WORKLOAD, SEQUENTIAL_REPAIRS = 0.01, 0.12, 12
    # On a tiny scenario its two solves get these shares, which leave some for the bound.
    FOR_POWER, FOR_ITS_NETWORK = 0.4, 0.8
    # Settled circuits that could not be routed may be proven not to fit.
    FOR_A_PROOF_OF_NONE = 0.3
    # With under this share of the time so far left, a tentative placement is built at once.
    NEARLY_OVER = 0.25


class FirstPlan:
    """The greedy placement and its repair. Any plan soon counts for more than a cheap one."""

    # The bound's process waits for it so many seconds, or this share of a short limit.
    HEAD_START_S, HEAD_START = 2.0, 0.15
    # Room for whole replicas and optics.
    SPARE = 1.002
    # Those with few campuses to choose from go first. A job tries the nearest, and the best sets of them.
    FEW_CAMPUSES, NEAR_CAMPUSES, SETS_TO_LAY_OUT = 3, 8, 12
    # Made-up prices that steer to few and near campuses, whose network is short.
    LINK_USD, LINK_USD_PER_MS, USD_PER_GBPS_MS = 1e6, 1e6, 2.0
    # Work on a first network, and on bringing it within its limits. With settled circuits there is no
    # other placement to try, so that gets more.
    NETWORK_S, REPAIR_S = 0.05, 0.4
    SETTLED_REPAIR_S = 2.0
    # Times the square root of the number of campuses, and doubled at each restart.
    STEPS_BEFORE_A_RESTART = 12
    # The restricted MIP is slow, so it gets only one in so many of the placements that could not be built.
    EVERY_FEW_FAILURES = 4


class Negotiating:
    """Negotiated congestion. A cost of 1 is a usual workload's power, or the largest circuit, in overflow."""

    # Work and sweeps before the models get their turn, which may show that nothing can fit; and their steps.
    TURN_S_A_CAMPUS, SWEEPS_A_WORKLOAD, STEPS_BETWEEN_TURNS = 0.2, 40, 3
    # At each sweep, the factor on the weight of a limit that is broken, and the power to which the others'
    # fade. The heaviest keeps them finite where nothing fits.
    GROWTH, FADING, HEAVIEST = 1.5, 0.997, 1e6
    # Among places that fit, few campuses and short paths win. Having no path at all is worse than overflow.
    A_CAMPUS, A_LINK, NO_PATH = 1e-3, 5e-4, 10.0
    # A move may spend so much on those, and is undone if it adds more than up to this share to the overflow
    # of what it moves. It takes along each partner in traffic by this chance, over the number so far.
    FOR_LENGTH, WORSE, PARTNERS = 0.3, 1.0, 0.6
    # A job takes campuses among so many neighbours. Their guessed costs are blurred by up to this factor, so
    # that a bad guess is not tried for ever. Of the best sets, the first few that have a layout are routed.
    NEAR_CAMPUSES, NOISE, MOST_SETS_TO_LAY_OUT, TRIALS = 8, 3.0, 30, 2
    # A job's links may take the longest of these detours that needs no more than so many times the rate.
    DETOURS_MS, FOR_A_DETOUR = (20, 5, 1, 0), 1.1
    # A circuit is split into at most about so many sets of paths.
    # Those under this share of the largest are routed only once a place is chosen.
    PARTS, SMALL = 3, 0.02
    # The chances that a move for power takes a stranger along, and that one for traffic must go elsewhere.
    SWAPS, LEAVING = 0.3, 0.5
    # For optics and whole GPUs, a campus keeps the lesser of these free, until half of a turn has gone.
    SPARE_MW, SPARE = 0.025, 2e-3
    # Power that services would have to give up counts for this share of an overflow.
    GIVING_WAY = 0.02
    # Greedy routing wastes some capacity, so within this share of fitting, column generation gets a few
    # rounds. It gets more, and other ways to break ties, before it says that the traffic cannot fit.
    NEARLY, ROUNDS, MOST_ROUNDS, OTHER_TIES = 0.5, 10, 40, 2
    # With a link this full, the rest of the search needs to know the paths.
    SCARCE = 0.5
    # The work of a move, of ranking one set, and of laying out a job for the square of its campuses.
    MOVE_S, SET_S, LAYOUT_S = 2e-4, 3e-7, 1e-4


class Repairing:
    """Fix-and-optimise on a first placement. Moves are small, as a few quick ones beat a thorough one."""

    MOVE_S, GAP, MOST_CUT_ROUNDS = 0.35, 0.05, 5
    # Jobs that move at first. With under enough, moves stall, so those that are stopped short get longer.
    FIRST_SIZE, ENOUGH_JOBS, MOST_LENGTHENINGS = 3, 4, 6
    # The choices of each job and load that moves. So many of loads take about as long as one job.
    REGIONS, CAMPUSES_A_REGION, CAMPUSES_A_LOAD, LOAD_CHOICES_A_JOB = 3, 7, 12, 40
    # Workloads in trouble, and campuses with room, are so much more likely to be picked. A campus may gain
    # these shares of its power: always, and if a workload is leaving it.
    FOR_TROUBLE, FOR_ROOM, HOPED_FOR = 4, 4, (0.02, 0.32)
    # Remote prefill slows the model, so it is allowed only after some idle moves, and from a few campuses.
    IDLE_BEFORE_KV, KV_PARTNERS = 3, 3
    # A move is idle unless it leaves under this share of the penalty. So much more is accepted, to move on.
    PROGRESS, WORSE = 0.9, 1.02
    # Fiber costs so many times its price, which keeps traffic short: far more once a bottleneck is known.
    SCARCITY, SCARCITY_AT_BOTTLENECKS = 2, 20
    # The weight of a broken limit, its growth at each idle move, and the most that HiGHS's tolerances bear.
    FIRST_WEIGHT, BREAKOUT, HEAVIEST = 3.0, 3.0, 1000.0


class Moves:
    """The large neighbourhood search on the master problem. A move that ends early frees more jobs next."""

    # Most moves that gain at all do so this soon. The gaps are well under any that is asked for.
    SECONDS, GAP = 3.0, 2e-4
    COARSE_GAP = 1e-4
    # With fewer jobs, moves between groups stall, so those that run out of time get longer instead.
    ENOUGH_JOBS = 6
    LONGER = 1.2
    # A move leaves out what neither the incumbent nor the linear relaxation uses so much of: with many
    # groups, also a job's unused ones. Loads make it slow, so they are free in one move of a few.
    UNUSED, MANY_GROUPS, FOR_LOADS = 1e-3, 12, 3
    # Those with the least reduced costs. The others are hardly ever chosen, and slow each move.
    AGGREGATES_A_JOB = 30
    # So many moves on the whole model follow each regrouping that gained nothing there.
    FINE_A_REGROUPING = 3
    # Choosing campuses, and building, take longer than a move, so each waits for a few.
    REGROUPINGS_IN_A_ROW = 3
    BEFORE_BUILDING = 4
    # A placement that has beaten so many others may well stay the best, so its network gets more work.
    RIVALS_BEFORE_POLISH = 2
    # It gives up after so many without a gain, once the branch and cut is done; or sooner when in haste.
    MOST_IDLE = 12
    MOST_IDLE_IN_HASTE = 2
    # Each choice of the first dive costs a linear program, so it takes the first that adds under this share.
    CHOICES_TO_TRY, GOOD_ENOUGH_STEP = 6, 0.005
    # Beyond so many campuses the master problem is too slow, and keeps to those that power alone would use
    # if each were dear beyond this share. A workload with few choices keeps them all.
    MOST_CAMPUSES_TO_KEEP_ALL, SHARE_OF_POWER, FEW_CAMPUSES = 40, 0.7, 12


class Building:
    """From a tentative placement to a plan."""

    # Pairs are never full, and hops end short of their reach, so real prices are above the lower bounds.
    OVER_FULL_PAIRS, SHARE_AT_THE_ENDS = 1.25, 0.7
    FIBER_WEIGHT = 2.0
    # A circuit on lit routes still needs wavelengths of its own.
    SHARE_OF_A_LIT_ROUTE = 0.02
    # Power for the optics: a guess at first, and then what the last network drew, with some to spare.
    WATTS_PER_GBPS = 0.06
    SPARE_FOR_OPTICS = 1.15
    # The allocation runs for every placement, so it rounds in a few batches and searches only briefly.
    BATCHES, ALLOCATION_S, ALLOCATION_GAP, GAP_FOR_GPUS = 3, 0.4, 1e-3, 1e-4
    # An overfilled route must outweigh all that a job gains from faster links, in `OVERFILL_USD`.
    WEIGHT_OF_A_ROUTE = 30
    # After so many repairs another placement is the better bet. A repair takes this breadth of choice.
    MOST_REPAIRS, WIDER = 4, 2
    # Each network that breaks a rule on fiber makes what that counts so many times dearer, up to a limit.
    FOR_A_BROKEN_CAP, HEAVIEST_CAP = 4.0, 5000.0
    # The breadth from which divisible work may open other campuses.
    ANY_CAMPUS = 4
    # Work on a network that may well not be the best, on its limits, and on one that could be.
    NETWORK_S, REPAIR_S, IMPROVING_S_A_CIRCUIT = 0.1, 0.5, 0.015
    # The shares of a first network's cost that a longer search, and protection switches, have saved.
    EXPECTED_SAVING, SAVING_BY_A_SWITCH = 0.2, 0.4
    # For each tree node, to choose whole equipment; and so many times that while there is no solution.
    BUYING_S, PATIENCE = 2.0, 4
    # While the plan is far from the bound, a better placement gains more than the last wavelength.
    BUYING_GAP, SHARE_OF_GAP_FOR_BUYING = 1e-4, 0.03
    LOOSEST_NETWORK_GAP = 0.005
    # Buying may trade one hop against another, but is slow if it can stray far.
    LEEWAY = 1.1
    # Beyond so many circuits the restricted MIP is too slow: with more paths, with its amounts, and at all.
    MOST_CIRCUITS_FOR_MORE_PATHS, MOST_CIRCUITS = 40, 400
    MOST_CIRCUITS_TO_POLISH = 150


class Rerouting:
    """The local search for a network."""

    # Hops end where fiber branches, so on average they fall well short of their reach.
    SHARE_OF_REACH = 0.7
    # The loads, in the densest pair's capacity, at which a route's cheapest options are looked for.
    ESTIMATED_AT_PAIRS = (0.02, 0.1, 0.25, 0.45, 0.7, 1.0)
    # The optical model is slow, so only routes with few pairs, on a modest map, ask it what they hold.
    FEW_PAIRS, MOST_ROUTES_TO_ASK = 8, 2000
    # These keep one search for paths, and one move, short.
    MOST_LAGRANGE_STEPS, MOST_WAYS_OUT_OF_A_TRAP, MOST_OVERLAPPING_PATHS = 4, 4, 6
    MOST_HALVINGS, MOST_PATHS_A_MOVE = 4, 80
    # Where pairs are scarce, a move that is still halving circuits after so long seldom gains.
    LONGEST_MOVE_S = 0.03
    # At first, in the mean cost of a link in use. Rounds take turns at so many times that.
    TEMPERATURE = 0.04
    HEATS = (1, 0.4, 3)
    # Rounds start short, for an early gain, and grow to a length that suits the number of circuits.
    FIRST_ROUND_S, ROUND_GROWTH, ROUND_S_A_CIRCUIT, LONGEST_ROUND_S = 0.15, 1.6, 0.1, 8
    # It stops after so many rounds without a gain. With settled circuits, after one for each circuit and
    # for every few routes, among which a better network may hide.
    IDLE_ROUNDS = 3
    ROUTES_A_ROUND = 5
    # The choice of routes decides most of the cost, so hops get the smaller share of a round.
    # New hops get it if they cost under so many times the best, which gets half as much if it stays the best.
    SHARE_FOR_HOPS, MAY_CATCH_UP = 0.3, 1.05
    # Each express hop costs a run of the optical model, and each circuit swept a few searches for paths.
    MOST_EXPRESS_HOPS, EXPRESS_HOPS_IN_HASTE, CIRCUITS_TO_SWEEP = 1000, 60, 30
    # On a longer section, only every few nodes are tried at first as places to regenerate.
    MOST_STOPS = 16
    # A repair goes on while a step leaves under this share of the excess, or only so many pairs of it.
    PROGRESS, NEAR_PAIRS = 0.85, 3
    # A move that nearly gains is tried again at true prices, if it touched no more circuits than this.
    MOST_TO_POLISH = 12
    # Tries at lighting a routing, and the steps after each of which a repair is judged.
    MOST_GROOMINGS, REPAIR_STEPS = 4, 6
    # A campus with less to spare is no place to regenerate.
    LEAST_WATTS_FOR_TRANSIT = 5000


class Chances:
    """What each move of that search draws. No one setting suits all maps, so each takes a mix."""

    # To drop a link, trim one, clear a node, add a link, or reroute up to a few circuits.
    MOVES, MOST_SHUFFLED = (4, 4, 1, 2, 3), 4
    # That it aims where it would seem best, and that a trim is of a pair and not of a wavelength.
    ON_TARGET, A_PAIR = 0.8, 0.6
    # The share of paths that take their whole circuit along, and how far from largest first they go back.
    WHOLE, DISORDER = (0, 0.3, 1), (0.3, 1, 5)
    # That a circuit goes back in one piece, or else in how many.
    IN_ONE_PIECE, PIECES = 0.9, (2, 2, 3, 4)
    # The factor on the price of opening a link, and the share of a full link's price that spare room costs.
    OPENING, SMOOTH, SMOOTH_TO_ADD = (1, 1, 0.6, 0.3, 0.1), (0.02, 0.1, 0.3, 0.7), (0.5, 1)


class Bounding:
    """The cutting planes and branching that bound the network alone."""

    # On one core, the shares of the local search that comes first, and of the bound.
    SHARE_BEFORE, SHARE = 0.15, 0.6
    # Cuts stop once so many rounds add under this share: soon while the flows are still to come.
    STALL_ROUNDS, STALL, STALL_WITHOUT_FLOWS = 4, 3e-4, 0.03
    # Slack cuts slow the simplex method, and each new search repeats much of the last.
    ROUNDS_A_CLEARING, MOST_SEARCHES = 4, 6
    # On a large program, HiGHS's first node takes as long as several interior-point solves, adds nothing to
    # the bound, and cannot be interrupted. So it branches only with time for so many.
    SOLVES_TO_BRANCH = 10
    # Beyond so many flow variables the linear program is too slow. Cuts then stand for a tree's flows;
    # circuits with an end in common share a flow; and at last none has one.
    MOST_TREE_FLOWS = 12_000
    MOST_SEPARATE_FLOWS, MOST_FLOWS = 60_000, 250_000
    # Several cuts a round save rounds, and too many slow each.
    NESTED_CUTS, MOST_RISKS_A_PAIR, MOST_CUT_SETS_A_ROUND = 3, 6, 120
    # The node sets that are tried as cut-sets, in a table that must fit in memory.
    GROWN_SETS, MOST_SET_CELLS = 60, 3_000_000


class Sizes:
    """The search for the most of one workload that fits."""

    # The relaxation is small, and its bound is near the end long before its search is.
    FOR_THE_BOUND, BOUND_S, MOST_CUT_ROUNDS = 0.35, 3.0, 30
    # A large scenario's first trial leaves this share for whole instances and optics.
    MARGIN = 0.004
    # A trial that finds nothing would go on to the limit. It gets so many times the longest that found a
    # plan, and each gets longer while none has.
    LEAST_TRIAL_S, PATIENCE, MORE_PATIENCE = 6.0, 2.0, 1.3
    # Whole instances take long to fit where every campus is full.
    FULL_TRIAL_S, MOST_FULL_FAILURES = 12.0, 2
    # Cost is nearly linear in the size, but a budget may lie very near a plan's cost.
    MOST_NEWTON_STEPS, BUDGET_GAP = 4, 1e-7
    # How many of a job's sizes are laid out for one cut, timed for its rollouts, and solved one by one.
    MOST_TO_LAY_OUT, MOST_TO_TIME, MOST_TO_SWEEP, SAMPLES = 400, 20_000, 100, 6
    MOST_GPUS = 10**12


class Stay:
    """The search for a plan that follows an earlier one. Each share is of the time that is left."""

    # The siting relaxation is small, and only has to come near.
    FOR_THE_BOUND, BOUND_S, GAP, MOST_CUT_ROUNDS = 0.25, 1.0, 1e-3, 6
    # Moves come first, but the cost of the least is never known without time of its own.
    FOR_MOVES, FOR_COST, FOR_EARLIER_HOPS = 0.5, 0.8, 0.4
