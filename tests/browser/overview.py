"""A datacenter that has gone quiet, a server that hangs, and a proxy that refuses."""

from console import console, expect

with console("support") as it:
    page = it.page
    page.clock.install()
    it.open("")
    it.shows("A datacenter has gone quiet", "Source us was busy", "Checked at", "Awards a minute")
    it.shows("gone quiet", within=it.card("Datacenters").get_by_role("row", name="us", exact=False).last)

    page.route("**/console/parts/status", lambda route: None)
    with page.expect_request("**/console/parts/status"):
        page.clock.fast_forward("00:11")
    page.clock.fast_forward("00:20")
    it.shows("has not been refreshed since", "Not known")
    page.clock.fast_forward("01:00")
    it.shows("The server did not answer")

    it.open("/level-ups")
    it.fill(it.card("Pause"), {"Reason": "r"})
    page.route("**/v1/level-ups/pause", lambda route: None)
    with page.expect_request("**/v1/level-ups/pause"):
        it.press("Pause…")
    page.clock.fast_forward("01:10")
    it.shows("The server did not answer", within=it.dialog)
    for status, words in [(403, "a proxy or firewall"), (413, "too large")]:
        page.route("**/v1/level-ups/pause", lambda route, _, status=status: route.fulfill(status=status))
        it.press("Try again", it.dialog)
        it.shows(words, within=it.dialog)
    page.unroute_all(behavior="ignoreErrors")
    it.press("Try again", it.dialog)
    it.confirm("Pause them", "Level-ups are paused")
    it.press("Resume…")
    it.confirm("Resume them", "Level-ups have resumed")

    # The narrow header is one row, and its menu opens.
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".top").bounding_box()["height"] < 64
    it.press("Menu")
    link = page.get_by_role("link", name="Dead letters")
    expect(link).to_be_visible()
    assert link.bounding_box()["height"] >= 44
