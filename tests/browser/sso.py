"""The console behind an SSO proxy on loopback, whose session expires in each of the ways that proxies have."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from console import ADDRESS, console, expect

LOGIN_PAGE = b"<h1>Log in to Studio SSO</h1>"


class Proxy(BaseHTTPRequestHandler):
    # The status with which it answers once the session has expired.
    expired_with: int | None = None

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/login":
            self.send(200, {"content-type": "text/html"}, LOGIN_PAGE)
        elif Proxy.expired_with:
            self.send(Proxy.expired_with, {"content-type": "text/html", "location": "/login"}, LOGIN_PAGE)
        else:
            ours = {"X-User": "the-admin", "X-Proxy-Token": "proxy", "Authorization": "Bearer the-proxys-own-id-token"}
            upstream = http.client.HTTPConnection(urlsplit(ADDRESS).netloc)
            upstream.request(self.command, self.path, body, dict(self.headers) | ours)
            reply = upstream.getresponse()
            headers = {name: value for name, value in reply.getheaders() if name != "transfer-encoding"}
            self.send(reply.status, headers, reply.read())

    def send(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"content-length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass

    do_GET = do_POST = answer


proxy = ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
threading.Thread(target=proxy.serve_forever, daemon=True).start()

with console(None, address=f"http://127.0.0.1:{proxy.server_port}") as it:
    page = it.page
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    page.clock.install()
    for status in [302, 200, 401, 403]:
        Proxy.expired_with = None
        it.open("")
        it.shows("All is well")
        Proxy.expired_with = status
        page.clock.fast_forward("01:00")
        it.shows("You are signed out")
        expect(it.main).not_to_contain_text("Studio SSO")

        Proxy.expired_with = None
        it.open("/player?id=ana")
        Proxy.expired_with = status
        it.press("Erase…")
        it.shows("You are signed out", within=it.dialog)
        it.press("Close")
        page.get_by_role("link", name="Export").click()
        it.shows("Nothing was saved", "You are signed out", within=it.dialog)
    assert not downloads, downloads

    Proxy.expired_with = None
    with page.expect_download() as download:
        it.press("Try again", it.dialog)
    assert json.loads(download.value.path().read_text())["player_id"] == "ana"
