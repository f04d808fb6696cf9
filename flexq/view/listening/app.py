"""The requests of the listening page. Audio goes as little-endian float32, channel by channel."""

import json
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from importlib.metadata import version
from typing import Any
from wsgiref.types import WSGIApplication

import flask
import numpy as np
from werkzeug.exceptions import BadRequest, UnprocessableEntity

from flexq.errors import FlexqError, UsageError
from flexq.view import hosting
from flexq.view.listening.blind import BlindTest
from flexq.view.listening.matching import RATE
from flexq.view.listening.versions import Excerpt, Lineup

_METHOD = (
    "ABX with a fixed number of trials. X is drawn anew for each, and no answer is scored before "
    "the last. p_value is the one-sided binomial chance of so many right answers by guessing, for "
    "one test alone. Every test since the command was started is listed."
)


def application(
    lineup: Lineup,
    start: float = 0,
    duration: float | None = None,
    finished: Callable[[dict[str, Any]], object] = lambda report: None,
) -> WSGIApplication:
    """The page opens at this range. Its excerpt is made at once, so that a bad file is met here.

    `finished` is told the report of each test that gets its last answer.
    """
    if start >= lineup.duration:
        raise UsageError(f"the start is past the end, which is at {lineup.duration:.3f} s")
    app = hosting.application(__name__)
    excerpt = lru_cache(maxsize=1)(lineup.excerpt)
    excerpt(lineup.start_near(start), 0)
    tests: list[BlindTest] = []

    @app.errorhandler(FlexqError)
    def refuse(error: FlexqError) -> Any:
        refusal = BadRequest if isinstance(error, UsageError) else UnprocessableEntity
        return app.handle_http_exception(refusal(str(error)))

    def asked_excerpt() -> Excerpt:
        return excerpt(_field("start", int), _field("channel", int))

    def test_of(number: int) -> BlindTest:
        return tests[number - 1] if 0 < number <= len(tests) else flask.abort(404)

    def reports() -> list[dict[str, Any]]:
        return [test.report() for test in tests]

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/recording")
    def recording() -> dict[str, Any]:
        return {
            "name": lineup.names[0],
            "duration": lineup.duration,
            "channels": lineup.channels,
            "rate": RATE,
            "excerpt_seconds": lineup.seconds,
            "start": lineup.start_near(start),
            "range": [start, lineup.duration if duration is None else start + duration],
        }

    @app.get("/excerpt")
    def versions() -> dict[str, Any]:
        versions = asked_excerpt().versions
        frames, channels = versions[0].samples.shape
        listed = [asdict(each.about) | {"has_audio": bool(each.covered)} for each in versions]
        return {"frames": frames, "channels": channels, "versions": listed}

    @app.get("/excerpt/<int:number>")
    def audio(number: int) -> flask.Response:
        versions = asked_excerpt().versions
        return _audio(versions[number].samples) if number < len(versions) else flask.abort(404)

    app.add_url_rule("/tests", view_func=reports)

    @app.post("/tests")
    def begin() -> list[dict[str, Any]]:
        test = BlindTest(asked_excerpt(), _field("version", int), _field("trials", int))
        if tests:
            tests[-1].stop()
        tests.append(test)
        return reports()

    @app.get("/tests/<int:number>/<any(A, B, X):letter>")
    def sound(number: int, letter: str) -> flask.Response:
        return _audio(test_of(number).sound(letter))

    @app.post("/tests/<int:number>/answer")
    def answer(number: int) -> list[dict[str, Any]]:
        test, heard = test_of(number), (_field("from", float), _field("to", float))
        test.answer(_field("trial", int), _field("letter", str), heard)
        if test.is_finished:
            finished(test.report())
        return reports()

    @app.post("/tests/<int:number>/stop")
    def stop(number: int) -> list[dict[str, Any]]:
        test_of(number).stop()
        return reports()

    @app.get("/results.json")
    def results() -> flask.Response:
        saved = {"flexq": version("flexq"), "method": _METHOD, "tests": reports()}
        headers = {"Content-Disposition": "attachment; filename=flexq-abx.json"}
        return flask.Response(
            json.dumps(saved, indent=2), headers=headers, mimetype="application/json"
        )

    return _one_at_a_time(app)


def _one_at_a_time(app: WSGIApplication) -> WSGIApplication:
    """Requests share the open files and the tests. Taking turns also bounds memory."""
    turn = threading.Lock()

    def in_turn(*request: Any) -> Any:
        with turn:
            return app(*request)

    return in_turn


def _field[T](name: str, kind: Callable[[str], T]) -> T:
    value = flask.request.args.get(name, type=kind)
    return flask.abort(400, f"{name} is missing or malformed") if value is None else value


def _audio(samples: np.ndarray) -> flask.Response:
    data = samples.T.astype("<f4", copy=False).tobytes()
    return flask.Response(data, mimetype="application/octet-stream")
