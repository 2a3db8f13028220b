"""The report as a reader uses it, in headless Chromium."""

from math import dist

import pytest

from placer.physics.geodesy import great_circle_km


def middle(page, key):
    """Of a marker on the map, once the next frame is drawn."""
    return page.evaluate(
        """async (key) => {
          await new Promise(requestAnimationFrame);
          const markers = [...document.querySelectorAll(".sites [data-show]")];
          const box = markers.find((each) => each.dataset.show === key).getBoundingClientRect();
          return [box.x + box.width / 2, box.y + box.height / 2];
        }""",
        key,
    )


def strands(page, role=""):
    return page.locator(f".strand{role}").evaluate_all("(all) => all.map((each) => each.dataset.show)")


def details(page):
    return page.locator(".details").inner_text()


def in_sight(page, css, within="html"):
    """Whether there are such things, and all lie on the screen, below the top bar and inside another."""
    return page.locator(css).evaluate_all(
        """(all, within) => {
          const frame = document.querySelector(within).getBoundingClientRect();
          const top = Math.max(frame.top, document.querySelector("nav").getBoundingClientRect().bottom);
          const bottom = within === "html" ? innerHeight : Math.min(frame.bottom, innerHeight);
          const boxes = all.map((each) => each.getBoundingClientRect());
          const fits = (box) => box.width + box.height > 0 && box.top >= top && box.bottom <= bottom;
          const inside = (box) => box.left >= frame.left && box.right <= frame.right;
          return boxes.length > 0 && boxes.every(fits) && boxes.every(inside);
        }""",
        within,
    )


def test_the_map_pans_and_zooms_about_the_pointer(opened, texas):
    page = opened(texas)
    assert all(page.locator(f".basemap .{name}").get_attribute("d") for name in ("land", "states", "borders"))
    x, y = middle(page, "node:ohio")
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 100, y + 60, steps=2)
    page.mouse.up()
    ohio = middle(page, "node:ohio")
    assert ohio == pytest.approx([x - 100, y + 60], abs=1)
    assert page.locator(".details").is_hidden()

    apart = dist(ohio, middle(page, "node:idle"))
    before = page.locator(".scale").element_handle()
    page.keyboard.down("Control")
    page.mouse.wheel(0, 100)
    page.keyboard.up("Control")
    before.wait_for_element_state("hidden")  # the map has been drawn afresh
    assert middle(page, "node:ohio") == pytest.approx(ohio, abs=1.5)
    assert dist(ohio, middle(page, "node:idle")) == pytest.approx(apart / 2, rel=0.01)

    page.keyboard.press("ArrowLeft")
    assert middle(page, "node:ohio")[0] == pytest.approx(ohio[0] + 80, abs=1.5)
    page.get_by_role("button", name="The plan", exact=True).click()
    assert middle(page, "node:ohio") == pytest.approx([x, y], abs=1)


def test_a_click_goes_from_the_continent_to_a_campus_pair_drawn_to_scale(opened, texas):
    page = opened(texas)
    page.locator(".campus[data-show^=cluster]").click()
    east, west = middle(page, "node:east"), middle(page, "node:west")
    bar_m = int(page.locator(".scale text").text_content().removesuffix(" m"))
    bar_px = page.locator(".scale path").evaluate("(bar) => bar.getBBox().width")
    true_m = 1000 * great_circle_km(-96.99, 32, -97, 32.005)
    assert dist(east, west) * bar_m / bar_px == pytest.approx(true_m, rel=0.01)
    assert dist(east, west) > 250

    page.mouse.click(*east)
    assert "Power on offer\n40.0 MW" in details(page) and "job (train)" in details(page)
    page.mouse.click((east[0] + west[0]) / 2, (east[1] + west[1]) / 2)
    hop = next(hop for hop in texas.hops if hop.routes == ("duct",))
    assert f"{hop.wavelengths} × o" in details(page) and "Routes\nduct" in details(page)
    page.locator(".details").get_by_role("button", name="job:").click()
    assert "Path 1, working" in details(page)
    page.get_by_role("button", name="Close the details").click()
    assert page.locator(".details").is_hidden() and page.locator(".marks *, .ring").count() == 0


def test_layers_switch_workloads_and_spare_paths_which_are_dashed(opened, texas):
    page = opened(texas)
    paths = next(row.paths for row in texas.circuits if row.workload == "sync")
    hops = {path.role: {f"hop:{id}" for id in path.hops} for path in paths}
    dashes = "(each) => getComputedStyle(each).strokeDasharray"
    assert page.locator(".strand.spare").first.evaluate(dashes) != "none"
    assert page.locator(".strand.working").first.evaluate(dashes) == "none"

    page.locator(".switch", has_text="sync").get_by_role("button", name="only").click()
    assert {role: set(strands(page, f".{role}")) for role in hops} == hops
    page.get_by_label("Spare").uncheck()
    assert set(strands(page)) == hops["working"]
    page.get_by_label("sync").uncheck()
    assert strands(page) == []
    page.get_by_label("Possible routes").uncheck()
    assert page.locator(".routes *").count() == 0

    page.locator("#failures").get_by_role("button", name="route direct", exact=True).click()
    assert page.locator(".mark.cut").count() == 1 and "absorbed" in details(page)


def test_the_selectors_change_the_map_and_the_sections(opened, buildout):
    page = opened(buildout)

    def shown():
        hosts = page.locator(".campus").evaluate_all("(all) => all.map((each) => each.dataset.show)")
        used = page.locator("#power tbody tr:visible").first.inner_text().split()[:3]
        return page.locator("#cost h2:visible").inner_text(), hosts, len(strands(page)), used

    assert shown() == ("Cost by item in 2028 (on-time)", ["node:b"], 1, ["b", "new", "30.0"])
    page.get_by_label("Future").select_option("late")
    assert shown()[:2] == ("Cost by item in 2028 (late)", ["node:a"])
    page.get_by_label("2027").check()
    assert shown() == ("Cost by item in 2027 (late)", ["node:a"], 0, ["a", "10.0", "100.0"])


def test_names_stay_text_and_the_antimeridian_is_crossed_the_short_way(opened, hostile):
    page = opened(hostile)
    a, b = hostile.campuses
    assert page.locator("h1").text_content() == hostile.scenario
    assert middle(page, f"node:{a.id}")[0] < middle(page, f"node:{b.id}")[0]
    assert page.locator(".scale text").text_content() in ("5 km", "10 km")
    for link in page.locator("#power .link:visible, #network .link, #failures .link:visible").all():
        link.dispatch_event("click")
        assert hostile.scenario in page.locator(".details h3").text_content()
    assert page.locator("img").count() == 0 and page.title().startswith(hostile.scenario)


def test_it_fits_a_phone_and_prints(opened, texas):
    page = opened(texas)
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.evaluate("""addEventListener("beforeprint", () => {
      window.printed = [document.querySelector(".surface").getAttribute("viewBox"),
                        document.querySelector("details.printed").open];
    })""")
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("window.printed") == ["0 0 960 600", True]
    assert not page.locator("details.printed").first.evaluate("(each) => each.open")


def test_a_diagnosis_and_a_plan_with_no_scenario_or_no_coordinates_open(opened, infeasible, texas):
    assert opened(infeasible).locator(".ring").count() == 1
    bare = texas.model_copy(update={"input": None})
    assert set(strands(opened(bare))) == {f"hop:{hop.id}" for hop in texas.hops}
    nowhere = opened(bare.model_copy(update={"campuses": (), "hops": ()}))
    nowhere.locator("#training .link").first.click()
    assert nowhere.locator(".map").count() == 0


@pytest.mark.parametrize("phone", [False, True])
def test_the_first_screen_has_all_the_work_the_worst_failure_and_the_gap(opened, texas, phone):
    page = opened(texas, phone=phone)
    assert page.locator(".places li").all_inner_texts()[1] == "store on ohio"
    assert in_sight(page, ".places li, .findings li:nth-child(-n + 2)")
    assert in_sight(page, ".campus", within=".surface")
    assert phone or in_sight(page, ".legend, .figures")


def test_a_failure_is_drawn_as_down_and_in_view_with_what_stops(opened, texas):
    page = opened(texas)
    page.locator("#failures").get_by_role("button", name="campus east", exact=True).click()
    assert set(strands(page, ".down")) == {
        f"hop:{hop.id}" for hop in texas.hops if "east" in (hop.from_, hop.to)
    }
    assert in_sight(page, ".strand.down, .failed", within=".surface") and "Stops\njob" in details(page)
    assert in_sight(page, ".legend") and page.get_by_label("Spare").is_visible()
    page.keyboard.press("Escape")
    page.locator(".details").wait_for(state="hidden")
    assert strands(page, ".down") == []

    page.locator("#failures").get_by_role("button", name="node kansas", exact=True).dispatch_event("click")
    assert set(strands(page, ".down")) == {f"hop:{hop.id}" for hop in texas.hops if "north" in hop.routes}
    assert in_sight(page, ".strand.down, .failed", within=".surface")


def test_a_selected_spare_hop_stays_dashed(opened, texas):
    page = opened(texas)
    spare = strands(page, ".spare")[0]
    page.locator(f"#network [data-show='{spare}']").click()
    assert set(strands(page, ":not(.dimmed)")) == {spare} and page.locator(".marks *").count() == 0
    look = page.locator(".strand:not(.dimmed)").first.evaluate(
        "(each) => getComputedStyle(each).strokeDasharray"
    )
    assert look != "none" and page.locator(".glow").count() > 0


def test_near_campuses_are_apart_whenever_one_is_selected(opened, texas):
    page = opened(texas)
    page.locator("#power [data-show='node:east']").click()
    assert dist(middle(page, "node:east"), middle(page, "node:west")) > 100
    assert in_sight(page, ".campus[data-show='node:east'], .campus[data-show='node:west']", within=".surface")
    page.get_by_role("button", name="Whole map").click()
    assert dist(middle(page, "node:east"), middle(page, "node:west")) > 40
    assert page.locator(".leader").count() == 2
    page.get_by_role("button", name="Zoom to it").click()
    assert page.locator(".leader").count() == 0


def test_the_wheel_alone_scrolls_the_page(opened, texas):
    page = opened(texas)
    x, y = middle(page, "node:ohio")
    page.mouse.move(x, y)
    page.mouse.wheel(0, 100)
    page.wait_for_function("() => scrollY === 100")
    assert middle(page, "node:ohio") == pytest.approx([x, y - 100], abs=1)


def test_on_a_phone_a_link_shows_the_thing_and_a_wide_table_keeps_its_names(opened, texas):
    page = opened(texas, phone=True)
    table = page.locator("#failures .scrolls").first
    assert table.evaluate("(each) => (each.scrollLeft = 1000, each.scrollLeft)") > 200
    link = table.locator(".link").first
    assert 0 < link.bounding_box()["x"] < 60
    link.tap()
    assert in_sight(page, ".surface, .details h3") and in_sight(page, ".failed", within=".surface")
    page.get_by_role("button", name="Close the details").tap()
    page.locator(".details").wait_for(state="hidden")
    assert in_sight(page, "#failures :focus")


def test_what_is_new_and_the_orders_follow_the_period(opened, buildout):
    page = opened(buildout)
    assert page.locator(".under circle.grown").count() == page.locator(".under path.grown").count() == 1
    assert "b (new)" in page.locator(".labels").text_content()
    assert page.locator("#power .new:visible, #network .new:visible").all_inner_texts() == ["new", "new"]
    assert page.locator(".places .new:visible").inner_text() == "+20 IT MW"
    assert "Orders for 2028" in (orders := page.locator("#orders").inner_text()) and "Campuses: b" in orders
    page.get_by_label("2027").check()
    assert page.locator(".under *, .new:visible").count() == 0
    assert (
        "Orders for 2027" in (orders := page.locator("#orders").inner_text()) and "Campuses: b" not in orders
    )
