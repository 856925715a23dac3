"""The review's server. It answers only on this machine, to a page that knows its secret."""

import logging
import mimetypes
import secrets
from typing import Any

import flask
from flask import request
from werkzeug.serving import BaseWSGIServer, make_server

from stopnet.review.review import Outdated, Review
from stopnet.review.updates import Updater
from stopnet.review.verdicts import Json
from stopnet.runtime.errors import StopnetError

HOST = "127.0.0.1"
_LARGEST_REQUEST = 1_000_000  # bytes


def _guard(app: flask.Flask, nonce: str) -> None:
    """Another site can neither send requests here nor frame the page, and the page can load nothing from elsewhere."""
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    policy = [
        *("default-src 'none'", f"script-src 'self' 'nonce-{nonce}'", "style-src 'self'", "connect-src 'self'"),
        *("img-src data:", "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"),
    ]

    @app.before_request
    def refuse_other_origins() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            flask.abort(403)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = "; ".join(policy)
        response.headers["Cache-Control"] = "no-store"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response


def _explain_errors(app: flask.Flask) -> None:
    @app.errorhandler(StopnetError)
    @app.errorhandler(OSError)
    def refusal(error: Exception) -> tuple[Json, int]:
        return {"error": str(error)}, 409 if isinstance(error, Outdated) else 400

    @app.errorhandler(KeyError)
    @app.errorhandler(TypeError)
    @app.errorhandler(AttributeError)
    def malformed(error: Exception) -> tuple[Json, int]:
        return {"error": f"The request is malformed: {error!r}."}, 400


def create_app(review: Review, secret: str, updater: Updater | None = None) -> flask.Flask:
    """Every address starts with the `secret`. Audio is asked for by a stop's position, and never by a path."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may call these plain text
    mimetypes.add_type("text/javascript", ".mjs")
    root = f"/{secret}"
    app = flask.Flask(__name__, f"{root}/page", static_folder="page", template_folder="page")
    nonce = secrets.token_urlsafe()
    _guard(app, nonce)
    _explain_errors(app)

    @app.get(f"{root}/")
    def page() -> str:
        return flask.render_template("index.html", title=review.study.real_directory.name, nonce=nonce)

    @app.get(f"{root}/review")
    def about() -> Json:
        choices = {"rater": review.rater, "places": review.places, "conditions": review.conditions}
        return review.progress() | choices | (updater.state if updater else {})

    @app.get(f"{root}/bookmark")
    def left_at() -> Json:
        return {"position": review.left_at()}

    @app.post(f"{root}/bookmark")
    def leave_at() -> Json:
        review.leave_at(request.get_json()["position"])
        return {}

    @app.get(f"{root}/stops/<int:position>/search")
    def search(position: int) -> Json:
        return {"position": review.find(request.args["text"], position)}

    @app.get(f"{root}/stops/<int:position>/words")
    def words(position: int) -> list[Json]:
        return review.word_choices(position)

    @app.get(f"{root}/stops/<int:position>/word")
    def word(position: int) -> Json:
        return review.word(position, request.args["text"])

    @app.get(f"{root}/stops/<int:position>")
    def stop(position: int) -> Json:
        return review.shown(position)

    @app.get(f"{root}/stops/<int:position>/excerpts/<int:start>-<int:end>")
    def excerpt(position: int, start: int, end: int) -> Json:
        return review.excerpt(position, start, end)

    @app.post(f"{root}/decisions")
    def decide() -> list[Json]:
        return review.decide(request.get_json())

    @app.post(f"{root}/stops")
    def add() -> Any:
        return review.add(request.get_json())

    return app


def listen(review: Review, port: int, updater: Updater | None = None) -> tuple[BaseWSGIServer, str]:
    """The server, which is not yet serving, and the page's address. Port 0 is any that is free."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would print the secret
    secret = secrets.token_urlsafe(24)
    server = make_server(HOST, port, create_app(review, secret, updater), threaded=True)
    return server, f"http://{HOST}:{server.server_port}/{secret}/"
