from console import ADDRESS, console, expect

EMPTY = {
    "": "No level-ups yet",
    "/player?id=nobody": "This player has no XP",
    "/curves": "Changing curves needs the designer role",
    "/curves/minis": "Which mini is on which curve",
    "/curves/upload": "Changing curves needs the designer role",
    "/curves/versions": "the first curve",
    "/curves/compare?from=1&to=1": "No difference",
    "/grants": "No grants",
    "/level-ups": "This needs the support role",
    "/grant?id=none": "There is no grant none",
    "/dead-letters": "No open dead letters",
    "/activity": "Nothing to list",
}

with console(None, width=360) as it:
    page = it.page

    # A form that is sent before the scripts have come goes nowhere, and keeps what was typed.
    page.route("**/scripts/main.js", lambda route: route.abort())
    page.reload()
    page.get_by_label("Token").fill("too early")
    it.press("Sign in")
    expect(page.get_by_label("Token")).to_have_value("too early")
    page.unroute("**/scripts/main.js")
    page.reload()

    page.get_by_label("Token").fill("a guess")
    it.press("Sign in")
    it.shows("That is not the token of any user")
    it.sign_in("viewer")
    it.shows("All is well")
    for path, text in EMPTY.items():
        it.open(path)
        it.shows(text)
        it.fits()
        expect(page.locator("[data-route] button:not([data-download]), .grid :read-write")).to_have_count(0)

    # A part waits, fails, and is asked for again.
    held = []
    for path in ["", "/player?id=nobody", "/grants", "/dead-letters"]:
        page.route("**/console/parts/**", lambda route: held.append(route))
        with page.expect_request("**/console/parts/**"):
            page.goto(f"{ADDRESS}/console{path}")
        expect(page.locator(".waiting").first).to_be_visible()
        page.route("**/console/parts/**", lambda route: route.abort())
        page.reload()
        it.shows("The server did not answer")
        page.unroute_all(behavior="ignoreErrors")
        page.get_by_role("button", name="Try again").last.click()
        expect(page.locator("[data-load]").last).to_contain_text("No ")
