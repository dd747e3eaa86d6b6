"""Real Apache Kafka on loopback, from the jars on Maven Central.

`python -m tests.kafka_broker --port N` runs one node, with fresh data, until SIGTERM.
"""

import argparse
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path

VERSION = "4.4.0"
ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.slf4j", "slf4j-simple", "1.7.36"),
]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "anomaly-worker"


class KafkaMissing(Exception):
    """This machine cannot supply Kafka."""


def classpath():
    if not shutil.which("java"):
        raise KafkaMissing("real Kafka needs Java 17 or later, and java is not on PATH")
    jars = CACHE / f"kafka-{VERSION}"
    if not jars.is_dir():
        _download(jars)
    return f"{jars}/*"


def _download(jars):
    if not shutil.which("mvn"):
        raise KafkaMissing("real Kafka is fetched with Maven, and mvn is not on PATH")
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in ARTIFACTS
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId>"
            "<artifactId>kafka</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise KafkaMissing(f"Maven could not fetch Kafka {VERSION}: {result.stdout[:400]}")
        if not jars.is_dir():
            Path(folder, "jars").rename(jars)


_handed_out = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class Cluster:
    """KRaft nodes that are both broker and controller. A context manager.

    `listeners` adds listeners to a one-node cluster, as name -> (security protocol, port).
    `tuned` gives the JVM its optimising compiler, which benchmarks need and tests do not.
    """

    def __init__(self, nodes=1, port=None, properties=None, listeners=None, users=(), tuned=False):
        flags = ["-Xmx1g"] if tuned else ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        self._java = ["java", *flags, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        self._java += ["-cp", classpath()]
        self.ports = [port or free_port() for _ in range(nodes)]
        self.address = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._controller_ports = [free_port() for _ in range(nodes)]
        self._properties = properties or {}
        self._listeners = listeners or {}
        self._users = users
        self._processes = {}
        self.folder = Path(tempfile.mkdtemp(prefix="kafka-"))

    def __enter__(self):
        try:
            cluster_id = base64.urlsafe_b64encode(b"A" + uuid.uuid4().bytes[1:]).decode()[:22]
            for node in range(len(self.ports)):
                self._format(node, cluster_id)
            self.start(*range(len(self.ports)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self._processes):
            self.stop(node, signal.SIGKILL)
        shutil.rmtree(self.folder)

    def start(self, *nodes):
        for node in nodes:
            with self._log(node).open("ab") as log:
                command = [*self._java, "kafka.Kafka", self._config(node)]
                self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        for node in nodes:
            self._await_listening(node)

    def stop(self, node, how=signal.SIGTERM):
        process = self._processes.pop(node)
        process.send_signal(how)
        process.wait()

    def tool(self, main_class, *arguments):
        result = subprocess.run([*self._java, main_class, *arguments], capture_output=True)
        if result.returncode:
            raise RuntimeError((result.stdout + result.stderr).decode()[-2000:])

    def _config(self, node):
        return self.folder / f"{node}.properties"

    def _log(self, node):
        return self.folder / f"{node}.log"

    def _format(self, node, cluster_id):
        replicas = min(3, len(self.ports))
        public = {"PLAINTEXT": ("PLAINTEXT", self.ports[node]), **self._listeners}
        every = {**public, "CONTROLLER": ("PLAINTEXT", self._controller_ports[node])}
        voters = (f"{id_}@127.0.0.1:{port}" for id_, port in enumerate(self._controller_ports))
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": _addresses(every),
            "advertised.listeners": _addresses(public),
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, (p, _) in every.items()),
            "log.dirs": self.folder / f"data-{node}",
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
            "transaction.state.log.num.partitions": 2,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 1000,
            **self._properties,
        }
        self._config(node).write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        scram = [argument for user in self._users for argument in ("--add-scram", user)]
        self.tool(
            "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", self._config(node), *scram
        )

    def _await_listening(self, node):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline and self._processes[node].poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.ports[node])) == 0:
                    return
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{self._log(node).read_text()[-3000:]}")


def _addresses(listeners):
    return ",".join(f"{name}://127.0.0.1:{port}" for name, (_, port) in listeners.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            sys.exit(f"port {port} is in use")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Cluster(port=port, tuned=True) as cluster:
            print(f"Kafka {VERSION} is listening on {cluster.address}", flush=True)
            threading.Event().wait()
    except KafkaMissing as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
