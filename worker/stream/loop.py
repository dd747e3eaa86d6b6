"""The worker: stay in the group until told to stop, whatever the brokers do."""

import logging
import threading
from contextlib import closing

from worker.config import Settings
from worker.errors import Unavailable
from worker.stream.clients import connect
from worker.stream.session import RETRY_SECONDS, Session
from worker.stream.topics import Topics
from worker.telemetry import Metrics

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics

    def run(self, stop: threading.Event) -> None:
        """Blocks until `stop` is set. Only the first connection is not retried."""
        settings = self._settings
        topics = None
        with closing(connect(settings.kafka)) as client:
            log.info("reading topic %s as group %s", settings.input.topic, settings.kafka.group_id)
            while not stop.is_set():
                self._metrics.heartbeat()
                try:
                    topics = topics or Topics(client, settings)
                    with closing(Session(client, settings, topics, self._metrics)) as session:
                        while not stop.is_set():
                            self._metrics.heartbeat()
                            session.turn()
                        session.commit(final=True)
                except Unavailable as error:
                    log.warning("%s; trying again", error)
                    self._metrics.set_connected(False)
                    stop.wait(RETRY_SECONDS)
