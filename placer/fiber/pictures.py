"""The map of an import."""

from matplotlib.figure import Figure

from placer.fiber.importing import Network
from placer.pictures import palette
from placer.pictures.canvas import bounds_of, draw_lines, draw_points, map_axes


def import_map(network: Network) -> Figure:
    places = {each.fields["id"]: (each.fields["lon"], each.fields["lat"]) for each in network.junctions}
    lines = [
        route.fields.get("geometry") or (places[route.fields["from"]], places[route.fields["to"]])
        for route in network.routes
    ]
    changes = {
        action: [change.shape for change in network.changes if change.action == action and change.shape]
        for action in ("joined", "repaired", "dropped")
    }
    figure, axes = map_axes(bounds_of(point for line in (*lines, *changes["dropped"]) for point in line))
    for label, is_main, colour in (
        ("connected", True, palette.BLUE),
        ("disconnected", False, palette.ORANGE),
    ):
        own = [
            line for line, route in zip(lines, network.routes, strict=True) if (route.piece == 1) == is_main
        ]
        if own:
            draw_lines(axes, own, color=colour, linewidth=1.1, label=label)
    for action, colour, marker in (("dropped", palette.VERMILION, "x"), ("repaired", palette.PURPLE, "D")):
        if shapes := changes[action]:
            draw_lines(
                axes,
                [shape for shape in shapes if len(shape) > 1],
                color=colour,
                linewidth=1.4,
                linestyle=":",
            )
            draw_points(
                axes,
                [shape[0] for shape in shapes],
                color=colour,
                marker=marker,
                s=16,
                label=action,
                zorder=4,
            )
    if joins := [shape[0] for shape in changes["joined"]]:
        size = 14 if len(joins) < 1000 else 2
        draw_points(axes, joins, color=palette.GREEN, s=size, linewidths=0, label="joined")
    axes.set_title(f"{len(network.routes):,} routes, {network.km:,.0f} km", loc="left")
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return figure
