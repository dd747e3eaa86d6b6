import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

from tests.kafka_tools import unique
from worker.demo.feed import HISTORY_TICKS
from worker.demo.fleet import PUMPS

WORKER = [sys.executable, "-m", "worker"]


def run(*arguments):
    return subprocess.run([*WORKER, *arguments], capture_output=True, text=True, check=False)


def test_a_short_piped_demo_catches_its_fault_in_plain_lines():
    result = run("demo", "--seconds=2")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.match(r"Broker:  127\.0\.0\.1:\d+", result.stdout)
    assert re.search(r"alert +pump-3 ", result.stdout)
    assert re.search(r"incident +pump-3 +firing; (vibration|bearing_c) ", result.stdout)
    assert "Faults injected: 1. Faults caught: 1. False or repeated incidents: 0." in result.stdout
    assert "\x1b" not in result.stdout


def test_on_a_terminal_the_demo_is_live_serves_metrics_and_sums_up_after_ctrl_c():
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    demo = subprocess.Popen([*WORKER, "demo"], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen = b""
    try:
        while b"INCIDENT" not in screen:
            screen += os.read(ours, 65536)
        address = re.search(rb"http://(127\.0\.0\.1:\d+)/metrics", screen)[1].decode()
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/metrics")
            assert b'anomaly_worker_models{state="ready"} 8.0' in connection.getresponse().read()
        demo.send_signal(signal.SIGINT)
        with suppress(OSError):  # Linux's way to say that a terminal has closed.
            while chunk := os.read(ours, 65536):
                screen += chunk
        assert demo.wait() == 0
    finally:
        demo.kill()
        os.close(ours)
    assert re.search(rb"Faults injected: [1-9]\d*\. Faults caught: [1-9]", screen)
    assert b"Traceback" not in screen


def simulate(kafka, topic):
    broker = f"--set=kafka.bootstrap_servers={kafka.address}"
    return run("simulate", "--seconds=0.5", broker, f"--set=input.topic={topic}")


def test_simulate_creates_its_topic_and_can_be_run_again(kafka):
    topic = unique("fleet")
    assert [simulate(kafka, topic).returncode for _ in range(2)] == [0, 0]
    messages = kafka.read(topic)
    assert len(messages) == 2 * (HISTORY_TICKS + 5) * len(PUMPS)
    assert all(json.loads(m.value())["pump"] == m.key().decode() for m in messages)


def test_simulate_leaves_a_topic_with_real_records_alone(kafka):
    topic = kafka.create_topic()
    kafka.send(topic, [(b"pump-1", b'{"rpm": 1450}')])
    result = simulate(kafka, topic)
    assert result.returncode == 2
    assert "not simulated" in result.stderr
    assert len(kafka.read(topic)) == 1
