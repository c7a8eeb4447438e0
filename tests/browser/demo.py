from console import console

FILLED = {
    "": "demo-m",
    "/player?id=demo-0001": "Time in the future",
    "/curves": "30 levels",
    "/curves/compare?from=1&to=2": "Curve account",
    "/grants": "login-outage",
    "/grant?id=login-outage": "demo-0001",
    "/dead-letters": "3 open dead letters",
    "/activity": "design-team",
}

with console(None, width=360) as it:
    for path, text in FILLED.items():
        it.open_until(path, text)
        it.fits()

    it.open("/grant?id=login-outage")
    it.fill(it.main, {"Reason": "a trial"})
    it.press("See the effect")
    it.confirm("Send it", "60,000 taken back")
    it.open("/curves/compare?from=2&to=1")
    it.page.get_by_label("Keep levels").check()
    it.press("See the effect")
    it.confirm("Apply now", "XP to keep their levels")
    it.open("/dead-letters")
    it.press("Dismiss all…")
    it.confirm("Dismiss", "Dismissed 3 dead letters")
    it.open("/player?id=demo-0002")
    it.press("Erase…")
    it.confirm("Erase for good", "Erased 1 player")
    it.open_until("", "All is well")
