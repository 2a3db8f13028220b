"""A made-up long-haul fiber map that no one cut, and no one shared trench, can split."""

import itertools
import math
from random import Random

import networkx as nx
from scipy.spatial import Delaunay

Point = tuple[float, float]
"""Longitude and latitude."""

CENTRE: Point = (-97.0, 39.0)
KM_A_DEGREE = 111.2
WIDTH_OVER_HEIGHT = 1.8
ROUTES_A_JUNCTION = 1.45
JUNCTIONS_A_TRENCH = 12


def distance_km(a: Point, b: Point) -> float:
    (lon_a, lat_a), (lon_b, lat_b) = (map(math.radians, point) for point in (a, b))
    half = math.sin((lat_b - lat_a) / 2) ** 2
    half += math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    return 2 * math.degrees(math.asin(math.sqrt(half))) * KM_A_DEGREE


def moved(point: Point, east_km: float, north_km: float) -> Point:
    lat = point[1] + north_km / KM_A_DEGREE
    return round(point[0] + east_km / KM_A_DEGREE / math.cos(math.radians(lat)), 4), round(lat, 4)


def backbone(random: Random, junctions: int, width_km: float) -> nx.Graph:
    """Nodes have a `point`. Edges have `km`, and some share a `trench`."""
    points = _points(random, junctions, width_km)
    graph: nx.Graph = nx.Graph()
    graph.add_nodes_from((number, {"point": point}) for number, point in enumerate(points))
    triangles = Delaunay(points).simplices.tolist()
    for a, b in sorted({pair for each in triangles for pair in itertools.combinations(sorted(each), 2)}):
        graph.add_edge(
            a, b, km=round(max(distance_km(points[a], points[b]), 4) * random.uniform(1.2, 1.4), 1)
        )
    _thin(random, graph)
    _add_trenches(random, graph)
    return graph


def _points(random: Random, count: int, width_km: float) -> list[Point]:
    """A third lie near an earlier one, as towns do."""
    height_km = width_km / WIDTH_OVER_HEIGHT
    points: dict[Point, None] = {}
    while len(points) < count:
        if len(points) > 3 and random.random() < 1 / 3:
            point = moved(random.choice(list(points)), random.uniform(-120, 120), random.uniform(-120, 120))
        else:
            point = moved(CENTRE, (random.random() - 0.5) * width_km, (random.random() - 0.5) * height_km)
        points[point] = None
    return list(points)


def _thin(random: Random, graph: nx.Graph) -> None:
    """Drop routes, mostly the longest, wherever two disjoint ways round are left."""
    order = {(a, b): -km * random.uniform(0.6, 1.4) for a, b, km in graph.edges(data="km")}
    for a, b in sorted(order, key=order.__getitem__):
        if graph.number_of_edges() <= ROUTES_A_JUNCTION * len(graph):
            return
        km = graph.edges[a, b]["km"]
        graph.remove_edge(a, b)
        if not nx.is_biconnected(graph):
            graph.add_edge(a, b, km=km)


def _add_trenches(random: Random, graph: nx.Graph) -> None:
    forks = [node for node, degree in graph.degree if degree > 2]
    for node in random.sample(forks, min(len(forks), math.ceil(len(graph) / JUNCTIONS_A_TRENCH))):
        pair = random.sample(sorted(graph.edges(node)), 2)
        is_free = not any("trench" in graph.edges[edge] for edge in pair)
        if is_free and nx.is_connected(nx.restricted_view(graph, [], pair)):
            nx.set_edge_attributes(graph, dict.fromkeys(pair, node), "trench")
