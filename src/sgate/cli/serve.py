"""`sgate serve`: runs the web server and the bot."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import replace
from typing import Annotated

from typer import Option


def command(
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Default: the site file's, else 127.0.0.1:8080.")
    ] = None,
) -> None:
    """Serve the web pages, and the pull-request bot if the site file names repositories."""
    from sgate.site.load import load_site
    from sgate.store.home import Home
    from sgate.web.access import Access
    from sgate.web.app import build_app
    from sgate.web.server import WebServer, with_address

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("sgate").setLevel(logging.INFO)
    site, home = load_site(), Home.find()
    settings = site.server if listen is None else with_address(site.server, listen)
    access = Access(settings, home)
    with WebServer(settings) as listener, contextlib.ExitStack() as stack:
        site = replace(site, server=replace(settings, port=listener.port))
        deliver = None
        if site.repos:
            from sgate.bot.service import Bot

            deliver = stack.enter_context(Bot(site, home)).deliver
        app = stack.enter_context(build_app(site, home, access, deliver))
        print(f"Listening on {listener.url}", flush=True)
        if access.made_token:
            link = f"{settings.url or listener.url}/?token={access.made_token}"
            print(f"Other users need this link, which opens every log: {link}", flush=True)
        listener.serve(app)
