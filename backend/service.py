"""`labelproof serve` and `worker`: the web server in this process, and a worker that is restarted if it dies."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec
from filelock import Timeout
from sqlalchemy import Engine
from waitress.server import create_server

from active_learning.encoders import EncoderSource, find_encoder
from backend.board import Board
from backend.crew import admitted
from backend.dashboard.routes import add_dashboard
from backend.data_folder import DataFolder
from backend.jobs import Jobs
from backend.orders import Orders
from backend.settings import Settings
from backend.store.database import open_store
from backend.web.access import access_for
from backend.web.app import MAX_REQUEST_BYTES, create_app
from backend.web.outages import THREADS, ride_out_outages
from backend.web.predictor import Predictor
from ls_bridge.errors import InputError

log = logging.getLogger(__name__)

_NEEDS_BOTH = "Set both `database_url` and `redis_url`, the same on every machine."
_RESTART_DELAY = 2
_STOP_SECONDS = 90
# The models are small, and on a busy machine more threads make a fit several times slower.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Otherwise glibc keeps the matrices of a fit in the heap of each thread that has ever run one.
_LEAN_HEAP = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(2 * 2**20)}


@contextmanager
def running_backend(settings: Settings, *, with_worker: bool = True) -> Iterator[str]:
    """Serve in the background, and give the address. Leaving the block is a clean stop."""
    if not (with_worker or settings.redis_url):
        raise InputError(f"Without a worker of its own, `serve` needs others. {_NEEDS_BOTH}")
    with ExitStack() as stack:
        folder, engine, source = stack.enter_context(_taken_folder(settings))
        jobs = Jobs(folder)
        app = create_app(engine, jobs, Predictor(engine, settings, source), access_for(settings, folder))
        add_dashboard(app, engine, jobs, settings)
        ride_out_outages(app)
        try:
            server = create_server(
                app,
                host=settings.host,
                port=settings.port,
                threads=THREADS,
                max_request_body_size=MAX_REQUEST_BYTES,
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Can't listen on {settings.host}:{settings.port} ({error}). Check --host and --port."
            ) from error
        threading.Thread(target=server.run, daemon=True).start()
        folder.address.write_text(settings.listening_url)
        stack.callback(folder.address.unlink, missing_ok=True)
        if with_worker:
            stack.enter_context(_supervised_worker(Orders(settings, source, log.getEffectiveLevel())))
        yield settings.listening_url


@contextmanager
def running_worker(settings: Settings) -> Iterator[None]:
    """Work in the background, beside the workers of other machines. Leaving the block is a clean stop."""
    if not settings.redis_url:
        raise InputError(f"`labelproof worker` shares projects with other machines. {_NEEDS_BOTH}")
    with (
        _taken_folder(settings) as (_, _, source),
        _supervised_worker(Orders(settings, source, log.getEffectiveLevel())),
    ):
        yield


@contextmanager
def _taken_folder(settings: Settings) -> Iterator[tuple[DataFolder, Engine, EncoderSource]]:
    if not settings.api_key:
        raise InputError("Set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page.")
    folder = DataFolder.of(settings).create()
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.local_lock("serve").acquire(timeout=0))
        except Timeout:
            raise InputError(f"Another backend is using {folder.path}. Stop it, or give another --data-dir.") from None
        engine = open_store(folder)
        if folder.redis_url:
            Board(folder).check()
        source = find_encoder(settings.encoder)
        if source.problem:
            log.warning("%s", source.problem)
        if folder.database_url:
            stack.enter_context(admitted(engine, source.key, has_redis=bool(folder.redis_url)))
        folder.clear_jobs()
        yield folder, engine, source


def stop_on_signals() -> None:
    """Let a service manager's SIGTERM, or a closed terminal, stop us as cleanly as Ctrl-C does."""

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)  # a second one would cut the clean stop short
        raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # not under nohup
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, interrupt)


@contextmanager
def _supervised_worker(orders: Orders) -> Iterator[None]:
    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            # -P keeps a folder named "backend" in the working directory from standing in for ours.
            command = [sys.executable, "-P", "-m", "backend.worker"]
            with subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                bufsize=0,
                env=os.environ | _ONE_THREAD | _LEAN_HEAP,
                start_new_session=True,
            ) as worker:
                assert worker.stdin is not None
                with suppress(BrokenPipeError):
                    worker.stdin.write(msgspec.json.encode(orders) + b"\n")
                while worker.poll() is None and not stop.wait(0.5):
                    pass
                worker.stdin.close()
                try:
                    worker.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    worker.kill()
            if not stop.wait(_RESTART_DELAY):
                log.warning("The worker ended with status %s; starting another.", worker.returncode)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
