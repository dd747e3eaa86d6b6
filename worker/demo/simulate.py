"""The `simulate` command: feeds the simulated fleet to the input topic of any broker."""

import argparse
import logging
import math
from contextlib import closing

from worker.config import Settings, load_settings
from worker.demo import fleet
from worker.demo.feed import Feed
from worker.demo.signals import interruption
from worker.errors import UserError
from worker.stream.clients import connect
from worker.stream.clients.interface import Client, Layout
from worker.stream.sample import read_topic
from worker.telemetry import logs

log = logging.getLogger(__name__)

_RATE = fleet.TICKS_PER_SECOND


def main(options: argparse.Namespace) -> None:
    settings = load_settings(options.config, options.overrides)
    logs.configure(settings.log)
    topic = settings.input.topic
    ticks = (options.seconds or math.inf) * _RATE
    # Each lasts long enough for Prometheus to see it, and less than the detector's hold.
    faults = fleet.faults(first=30 * _RATE, length=45 * _RATE, every=120 * _RATE)
    with closing(connect(settings.kafka)) as client:
        _prepare_topic(client, settings)
        interrupted = interruption()
        with closing(Feed(client, topic, faults)) as feed:
            feed.send_history()
            log.info("feeding %d pumps to topic %s", len(fleet.PUMPS), topic)
            while feed.ticks < ticks and not interrupted.wait(1 / _RATE):
                for fault in feed.send_due(ticks):
                    log.info("%s: %s for %d s", fault.pump, fault.name, len(fault.ticks) / _RATE)
    log.info("sent %d messages", feed.sent)


def _prepare_topic(client: Client, settings: Settings) -> None:
    topic = settings.input.topic
    if topic not in client.topics():
        client.create_topic(topic, Layout(partitions=-1, replicas=-1), {})
        return
    for _, records in read_topic(settings, last=10):
        if not all(fleet.MARK in (value or b"") for value in records.values):
            raise UserError(
                f"topic {topic} holds records that are not simulated. "
                "Give the fleet a topic of its own: --set input.topic=NAME"
            )
