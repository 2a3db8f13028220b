import pytest

import placer
from benchmarks.generate import generate, main, write
from placer.network.graph import FiberGraph
from placer.network.trails import single_points_of_failure


def test_a_seed_gives_one_scenario():
    assert generate(12, 1) == generate(12, 1)
    assert generate(12, 1)["routes"] != generate(12, 2)["routes"]


@pytest.mark.parametrize(("campuses", "seed"), [(3, 0), (7, 1), (12, 2), (30, 3)])
def test_no_one_failure_cuts_a_campus_off(campuses, seed, tmp_path):
    scenario = placer.load(write(generate(campuses, seed), tmp_path))
    first, *others = scenario.index.campuses
    assert len(others) == campuses - 1 and scenario.training and scenario.demand and scenario.flows
    graph = FiberGraph(scenario)
    for other in others:
        assert graph.shortest(graph.rtt_ms, first, other)
        assert not single_points_of_failure(graph, first, other)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("--campuses 2", "from 3"), ("--campuses 6 --jobs 3", "1 to 2 jobs"), ("--campuses 6", "not empty")],
)
def test_what_cannot_be_made_is_refused(arguments, words, tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(SystemExit):
        main([*arguments.split(), "-o", str(tmp_path if words == "not empty" else tmp_path / "new")])
    assert words in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
