"""Long lists, and pages that must say only what happened."""

import csv

from console import console, expect


def rows_in(path):
    return list(csv.DictReader(path.open(encoding="utf-8-sig")))


with console("support") as it:
    page = it.page

    # Dead letters are a table, with counts, pages and a download.
    it.open("/dead-letters")
    it.shows("121 open dead letters", "Negative XP 120", "Unreadable message 1")
    assert "line 1 column" not in it.main.inner_text()
    it.fits()
    it.follow("Next")
    it.follow("Next")
    expect(it.main.locator("tbody tr")).to_have_count(21)
    assert len({row["Match"] for row in rows_in(it.saved_by("Download"))}) == 121

    it.open("/player?id=cheat")
    assert len({row["Match"] for row in rows_in(it.saved_by("Download"))}) == 120

    # A retry that changes nothing is not green, and a dismissed match stays on its player's page.
    it.open("/dead-letters?match=bad-7")
    it.press("Retry…")
    it.press("Retry", it.dialog)
    expect(it.dialog.locator(".notice")).to_have_class("notice warn")
    it.open("/dead-letters?match=bad-7")
    it.press("Dismiss…")
    it.shows("bystander-7", "+9", within=it.dialog)
    it.confirm("Dismiss", "Dismissed 1 dead letter")
    it.open("/player?id=bystander-7")
    it.shows("2026-03-02", "bad-7", "+9 gnoll", "dismissed by the-support", within=it.card("Refused matches"))

    # A player's closed letters page, search and download as the open ones do.
    it.open("/dead-letters?player=cheat")
    it.press("Dismiss all…")
    it.confirm("Dismiss", "Dismissed 119 dead letters")
    refused = it.card("Refused matches")
    it.open("/player?id=cheat")
    assert len({row["Match"] for row in rows_in(it.saved_by("Download", refused))}) == 120
    it.follow("More refused matches")
    it.follow("More refused matches")
    expect(refused.locator("tbody tr")).to_have_count(20)
    refused.get_by_label("Refused match", exact=True).fill("bad-3")
    it.press("Search", refused)
    expect(refused.locator("tbody tr")).to_have_count(1)

    # So do their minis, and the level-ups, of which many have one timestamp.
    levels = it.card("Levels")
    it.open("/player?id=collector")
    assert [(row["Level"], row["XP"]) for row in rows_in(it.saved_by("Download", levels))] == [("3", "5")] * 60
    it.follow("Next")
    expect(levels.get_by_role("listitem")).to_have_count(10)
    levels.get_by_label("Mini").fill("CARD-5")
    it.press("Search", levels)
    expect(levels.get_by_role("listitem")).to_have_count(11)
    it.open("/level-ups")
    it.follow("Older")
    level_ups = [(row["Player"], row["Mini"], row["Level"]) for row in rows_in(it.saved_by("Download"))]
    assert len(level_ups) == len(set(level_ups)) > 120
    it.fill(it.main, {"Player id": "early "})
    it.press("Search")
    expect(it.main.locator("tbody td:nth-child(2)")).to_have_text(["early"] * 3)

    # A pasted id loses its space. The history goes to a day or a match, and back.
    it.open("/player?id=ana%20")
    it.shows("90 XP in 1 mini")
    history = it.card("History")
    latest = history.locator("tbody tr").first
    history.get_by_label("Go to the day").fill("2026-03-31")
    it.press("Go")
    it.shows("day-29", within=latest)
    it.follow("Newer entries")
    it.shows("day-54", within=latest)
    it.follow("Older entries")
    it.shows("day-29", within=latest)
    it.follow("Latest entries")
    assert [row["XP"] for row in rows_in(it.saved_by("Download", history))] == ["1"] * 90
    history.get_by_label("Only the match or grant").fill("day-3")
    it.press("Go")
    expect(history.locator("tbody tr")).to_have_count(1)

    it.open("/player?id=..")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert '"player_id":".."' in download.value.path().read_text().replace(" ", "")

    # Every suspect row is listed at once, even when one of them refuses the grant.
    it.open("/grants")
    sheet = it.card("Grant from a sheet")
    cells = "player,mini,xp\nana,gnoll,1\nanna,gnoll,1\nana,acount,1\nana,gnoll,2\n..,gnoll,5000"
    it.fill(sheet, {"Name": "outage", "Reason": "r", "Or paste its cells, with the header": cells})
    it.press("See the effect", sheet)
    expect(it.dialog.locator("tbody td:first-child")).to_have_text(["3", "4", "5", "6"])
    it.shows("No XP is known", "ever had this mini", "Row 2 has this player", "at most 1,000 XP", within=it.dialog)
    it.press("Close")

    # Escape does not hide what came of Send.
    good = {"Name": "outage", "Reason": "r", "Or paste its cells, with the header": "player,mini,xp\nana,gnoll,5"}
    it.fill(sheet, good)
    it.press("See the effect", sheet)
    expect(page.get_by_role("button", name="Send it")).to_be_visible()
    held = []
    page.route("**/v1/grant-sheets", lambda route: held.append(route))
    with page.expect_request("**/v1/grant-sheets"):
        it.press("Send it")
    page.keyboard.press("Escape")
    expect(it.dialog).to_be_hidden()
    held[0].continue_()
    it.shows("Sent outage", within=it.dialog)
    page.unroute("**/v1/grant-sheets")

    # An undone sheet says so, and so does an undone undo.
    def undo(grant):
        it.open(f"/grant?id={grant}")
        it.fill(it.card("Undo"), {"Reason": "r"})
        it.apply("Sent undo:", "Send it")

    undo("outage")
    it.open("/grants")
    it.fill(sheet, good)
    it.press("See the effect", sheet)
    it.shows("was sent, and then undone", within=it.dialog)
    undo("undo:outage")
    it.open("/player?id=ana")
    it.shows("taken back", within=it.card("XP over time"))
    it.open("/grant?id=outage")
    it.shows("this counts again")
    expect(page.locator(".heading .badge")).to_have_count(0)

    # An adjustment shows its filters and all its rounds, and runs again for the late matches.
    it.open("/grant?id=double")
    it.shows("only for the minis tr*")
    it.press("Run it again…")
    it.confirm("Send it", "for 1 player")
    it.open("/grant?id=double%232")
    expect(page.locator(".tiles dd").first).to_have_text("2")
