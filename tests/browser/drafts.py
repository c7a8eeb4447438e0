"""Two designers at once, pastes, a season in one go, and typing that outlives whatever happens to the page."""

from console import console, expect

with console("designer") as it:
    page = it.page
    steps = page.get_by_label("XP to next", exact=True)
    other = it.colleague()
    their_steps = other.page.get_by_label("XP to next", exact=True)

    # A paste is read as a sheet is, and a short one leaves no old rows below it.
    it.open("/curves")
    for text in ["Season 3\nTotal XP\tLevel\n1 000\t2\n2 500\t3", "1\t1000\n2\t1500", "1\t0\n2\t1000\n3\t2500", "1000\n1500"]:
        it.paste(steps.first, text)
        it.holds("XP to next", ["1000", "1500", ""])
        it.shows("It ended at level 11")
        page.reload()
        with page.expect_navigation():
            it.press("Discard them")
        expect(steps).to_have_count(11)
    it.paste(steps.first, "Level\tXP\n1\t50")
    it.shows("Nothing was pasted", "xp_to_next")

    # Keeping levels cannot help a mini whose level is gone, and the preview says so first.
    it.paste(steps.first, "1\t1\n2\t1")
    it.holds("XP to next", ["1", "1", ""])
    page.get_by_label("Keep levels").check()
    it.press("See the effect")
    expect(it.dialog.locator(".content > *").first).to_contain_text("will end at level 3, and not at 11")
    it.shows("Levels will fall for 1 mini all the same", within=it.dialog)
    page.reload()
    with page.expect_navigation():
        it.press("Discard them")

    # Edits of different cells both go through, and typing outlives a reload and the session.
    steps.first.fill("2")
    other.open("/curves")
    their_steps.nth(1).fill("4")
    other.apply("Version 2 is in force")
    it.press("Sign out")
    it.sign_in("designer")
    it.shows("your unsaved changes to version 1")
    expect(steps.first).to_have_value("2")
    it.apply("Version 3 is in force")
    expect(steps.nth(1)).to_have_value("4")
    expect(page.locator("[data-draft]")).to_be_hidden()

    # Edits of one cell are shown side by side.
    other.open("/curves")
    their_steps.nth(2).fill("7")
    steps.nth(2).fill("8")
    other.apply("Version 4 is in force")
    it.press("See the effect")
    expect(it.dialog.locator("tbody td")).to_have_text(["The step of level 3 on default", "6", "7", "8"])
    it.press("Use mine, and see the effect")
    it.confirm("Apply now", "Version 5 is in force")

    # A season is one draft, which can be scheduled, opened, edited, cancelled and opened again.
    it.open("/curves?name=season")
    it.paste(steps.first, "level\txp_to_next\treward\n1\t10\t\n2\t20\tan emote")
    it.holds("Reward", ["", "an emote", ""])
    page.get_by_label("The last step and its reward repeat").check()
    it.fill(it.card("Minis on this curve"), {"Mini": "pass.*", "From": "2999-01-12", "Until": "2999-04-01"})
    page.get_by_label("Schedule for").fill("2999-01-12T00:00")
    it.press("See the effect")
    it.shows("The curve season is new, with 10,001 levels", "The assignment changes in 1 rule", within=it.dialog)
    it.confirm("Schedule this change", "scheduled for 2999-01-12")
    it.follow("Open it")
    steps.first.fill("11")
    it.apply("scheduled for 2999-01-12", "Schedule this change")
    it.press("Cancel it…")
    it.confirm("Cancel the change", "The change is cancelled")
    it.follow("Versions")
    it.follow("Open as a draft")
    it.holds("XP to next", ["11", "20", ""])
    it.holds("Mini", ["pass.*"])
    it.apply("Version 6 is in force")

    # A downloaded sheet goes back to its own curve, and keeps what a colleague has changed since.
    it.open("/curves?name=season")
    sheet = it.saved_by("Download as a sheet")
    other.open("/curves?name=season")
    their_steps.nth(1).fill("25")
    other.apply("Version 7 is in force")
    sheet.write_text(sheet.read_text().replace('"11"', '"12"'))
    it.open("/curves/upload")
    page.get_by_label("Upload a sheet").set_input_files(sheet)
    it.press("See the effect")
    it.shows("The curve season changes at 1 level", "downloaded from version 6", within=it.dialog)
    it.confirm("Apply now", "Version 8 is in force")

    # A chart gives its values to the keyboard and to the pointer.
    it.open("/curves?name=season")
    chart = page.get_by_label("XP to the next level")
    chart.press("End")
    expect(chart.locator("output")).to_have_text("Level 2XP: 25")
    chart.hover(position={"x": 60, "y": 80})
    expect(chart.locator("output")).to_have_text("Level 1XP: 12")
