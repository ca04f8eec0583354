"""Real servers on loopback: in a thread of the test's process, or as `memengine serve`."""

import re
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

import httpx
import openai
import uvicorn

from memengine.server.app import create_app
from memengine.server.guard import Sites
from memengine.server.metrics import MeteredMemory
from memengine.server.proxy.prompt import Budgets
from memengine.server.running import listen
from memengine.server.service import Service

ALICE = "/v1/namespaces/alice"


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@dataclass
class Running:
    url: str
    key: str
    service: Service = None
    process: subprocess.Popen = None

    @cached_property
    def http(self):
        return httpx.Client(base_url=self.url, headers=bearer(self.key), timeout=120)

    @cached_property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.key, max_retries=0)

    @property
    def memory(self):
        return self.service.memory

    def new_key(self, **rights):
        return bearer(self.service.keys.create(**rights)[0])

    def call(self, name, /, **arguments):
        response = self.http.post(f"{ALICE}/{name}", json=arguments)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def read(self, name, /, **arguments):
        response = self.http.get(f"{ALICE}/{name}", params=arguments)
        assert response.is_success, response.text
        return response.json()


@contextmanager
def running(store, *, sites=None, max_tokens=32_000, recall_tokens=1_000, **settings):
    with (
        listen("127.0.0.1", 0) as listener,
        MeteredMemory(store, **settings) as memory,
        closing(Service(memory)) as service,
    ):
        app = create_app(service, sites or Sites("127.0.0.1"), Budgets(max_tokens, recall_tokens))
        server = uvicorn.Server(
            uvicorn.Config(app, ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=5)
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Running(f"http://127.0.0.1:{listener.getsockname()[1]}", service.keys.create()[0], service)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(*arguments, key=None, env=None):
    """`key` is None on a first start, when the command prints one."""
    command = [sys.executable, "-m", "memengine", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            printed = "".join(process.stdout.readline() for _ in range(2 if key else 3))
            assert printed, process.stderr.read()
            url = re.search(r"Serving at (\S+)", printed)[1]
            assert key is None or "memk_" not in printed
            yield Running(url, key or re.search(rf"{url}/#key=(\S+)", printed)[1], process=process)
        finally:
            process.kill()


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def failure(response):
    return response.status_code, response.json()["error"]["type"]
