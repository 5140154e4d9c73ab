"""A proxy before Label Studio, for causing faults."""

import threading
from contextlib import contextmanager

from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Response


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_):
        pass


@contextmanager
def serving(app):
    """Serve a WSGI app on loopback, and give its address."""
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


class Proxy:
    """`faults` has a WSGI app for each path that is not simply forwarded."""

    def __init__(self, target):
        self.faults = {}
        self.paths = []
        self.forward = ProxyMiddleware(Response(status=404), {"/api": {"target": target}}, timeout=60)
        self._serving = serving(self)

    def __enter__(self):
        self.url = self._serving.__enter__()
        return self

    def __exit__(self, *error):
        self._serving.__exit__(*error)

    def __call__(self, environ, start_response):
        self.paths.append(environ["PATH_INFO"])
        return self.faults.get(environ["PATH_INFO"], self.forward)(environ, start_response)
