from console import ADDRESS, Console, console, expect

with console("designer") as it:
    page = it.page
    steps, rewards = page.get_by_label("XP to next", exact=True), page.get_by_label("Reward", exact=True)
    rival = Console(page.context.new_page())
    rival.page.goto(f"{ADDRESS}/console/curves")
    page.bring_to_front()

    # Cells are typed and pasted, and a bad one is named by its level.
    it.follow("Curves")
    steps.nth(2).fill("lots")
    it.press("See the effect")
    it.shows("Level 3, XP to next", within=it.dialog)
    page.keyboard.press("Escape")
    steps.first.fill("2")
    page.keyboard.press("Enter")
    expect(steps.nth(1)).to_be_focused()
    it.paste(steps.nth(1), '4\t=a hat\r\n6\t"a ""gold""\ncape"\r\n')
    expect(page.locator("[data-total]").nth(3)).to_have_text("12")
    it.press("Remove the last level")
    it.press("Add a level")
    it.type("300")
    it.fill(it.main, {"Note": "slower start"})
    it.press("See the effect")
    it.figure("minis that lose levels", "1")
    it.shows("Levels will fall", "Minis at each level", within=it.dialog)
    it.press("Go back")
    page.get_by_label("Keep levels").check()
    it.press("See the effect")
    it.confirm("Apply now", "Version 2 is in force. 1 mini got 2 XP")
    with page.expect_download() as download:
        it.press("Download as a sheet")
    download.value.save_as(download.value.suggested_filename)

    # Another designer still has version 1 open.
    rival.page.get_by_label("XP to next", exact=True).first.fill("9")
    rival.press("See the effect")
    rival.shows("the-designer has made version 2 since you read version 1", within=rival.dialog)

    it.follow("Upload")
    page.get_by_label("Upload a sheet").set_input_files("studio.xlsx")
    page.get_by_label("Also replace").set_input_files("studio.xlsx")
    it.press("See the effect")
    it.confirm("Apply now", "Version 3 is in force")

    it.follow("Levels")
    page.get_by_label("Name of a new curve").fill("brutes")
    with page.expect_navigation():
        it.press("Add")
    it.shows("A new curve")
    it.press("See the effect")
    it.confirm("Apply now", "Version 4 is in force")
    it.follow("Minis")
    it.press("Add a row")
    it.type("gnoll", "brutes")
    it.press("See the effect")
    it.shows("2 come from other curves", within=it.dialog)
    it.confirm("Apply now", "Version 5 is in force")

    it.follow("Upload")
    it.fill(it.main, {"Or paste its cells, with the header": "Level\tTotal XP\n2\t5\n3\t50", "Curve": "brutes"})
    page.get_by_label("Schedule for").fill("2999-01-12T10:00")
    it.press("See the effect")
    it.confirm("Schedule this change", "scheduled for 2999-01-12 10:00 UTC")
    it.shows("A change of brutes is scheduled")
    it.press("Cancel it…")
    it.confirm("Cancel the change", "The change is cancelled")

    it.follow("Versions")
    it.follow("Roll back to 2…")
    it.shows("From version 5 to version 2", "Curve brutes is removed")
    it.press("See the effect")
    it.confirm("Apply now", "Version 6 is in force")
