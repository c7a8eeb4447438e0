from pathlib import Path

from console import console, expect

with console("support") as it:
    page = it.page
    it.shows("Open dead letters: 2", "Datacenters", "ana")

    # A player asks where their XP is. All of this is done by keyboard.
    it.follow("Players")
    page.get_by_label("Player id").fill("ana")
    page.keyboard.press("Enter")
    it.shows("5 XP in 1 mini", "after it happened", "not counted", "only the lowest copy counts", "Too much XP")
    expect(page.get_by_role("button", name="Erase…")).to_have_count(0)
    it.card("Grant XP").get_by_label("Mini").focus()
    it.type("gnoll", "20", "ticket 7\n")
    it.figure("level-ups to announce", "2")
    it.dialog.get_by_role("button", name="Send it").press("Enter")
    expect(page.get_by_role("button", name="Done")).to_be_focused()
    with page.expect_navigation():
        page.keyboard.press("Enter")

    it.follow("Retry or dismiss them")
    it.shows("1 open dead letter", "ana +500")
    it.press("Retry…")
    it.confirm("Retry", "1 dead letter accepted and closed")
    it.shows("None matches this filter")
    it.follow("Dead letters")
    page.get_by_label("Cause").select_option(label="Negative XP")
    with page.expect_navigation():
        it.press("Filter")
    it.press("Dismiss all…")
    it.shows("This closes 1 dead letter", within=it.dialog)
    it.confirm("Dismiss", "Dismissed 1 dead letter")

    it.follow("Grants")
    sheet = it.card("Grant from a sheet")
    it.fill(sheet, {"Name": "outage", "Reason": "Monday"})
    for name, rows in [("bad.csv", "bo;gnoll;1,5"), ("good.csv", "bo;gnoll;1 000")]:
        Path(name).write_text(f"Outage\n\nPlayer;Mini;XP\n{rows}")
        sheet.get_by_label("Upload a sheet").set_input_files(name)
        it.press("See the effect", sheet)
        if name == "bad.csv":
            it.shows("row 4, column xp", within=it.dialog)
            it.press("Close")
    it.figure("XP added", "1,000")
    it.shows("Check 1 row", "No XP is known for this player", within=it.dialog)
    it.confirm("Send it", "Sent outage")
    it.follow("outage")
    it.fill(it.card("Undo"), {"Reason": "the wrong sheet"})
    it.press("See the effect")
    it.confirm("Send it", "1,000 taken back")
    it.shows("It was undone by undo:outage")

    it.follow("Grants")
    adjust = it.card("Adjust matches")
    period = {"Matches from (UTC)": "2026-03-02T00:00", "Until (UTC)": "2026-03-03T00:00"}
    it.fill(adjust, period | {"Times to count": "2", "Only these minis": "troll, gn*", "Name": "double", "Reason": "forgotten"})
    it.press("See the effect", adjust)
    it.figure("XP added", "505")
    it.confirm("Send it", "Sent double")

    page.route("**/v1/session", lambda route: route.abort())
    it.press("Sign out")
    it.shows("you are still signed in", within=it.dialog)
    page.unroute("**/v1/session")
    it.press("Try again", it.dialog)
    it.sign_in("admin")
    it.open_until("/player?id=di", "2 XP in 1 mini")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    download.value.save_as(download.value.suggested_filename)
    it.press("Erase…")
    it.shows("This cannot be undone", within=it.dialog)
    it.confirm("Erase for good", "Erased 1 player")
    it.press("See what remains")
    it.shows("perhaps the deleted entries", "nodetool compact", "kept for ever", within=it.dialog)

    it.open("/activity")
    rows = it.main.locator("tbody tr")
    expect(rows).to_have_count(8)
    it.shows("the-admin", "Erased 1 player", "the console", within=rows.first)

    # An auditor asks who exported and erased that player, and why another was given XP.
    it.open("/player?id=di")
    it.follow("Who did what")
    expect(rows).to_have_count(2)
    it.shows("the-admin", "Exported", within=rows.last)
    it.fill(it.main, {"Player": "ana", "Person": "the-support"})
    page.get_by_label("Kind").select_option(label="Grant")
    with page.expect_navigation():
        it.press("Filter")
    it.shows("+20 XP to this player", "Reason: ticket 7", "done", within=rows)
