"""TLS, SASL and ACLs on real Kafka, in one spelling for both clients."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization

from tests.kafka_broker import free_port
from tests.kafka_tools import Kafka, wait_for
from tests.stream.fleet import fleet

PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-on-the-key"
JAAS = "org.apache.kafka.common.security.{}LoginModule required{};"


def private_key(certificate, password=None):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    encryption = serialization.NoEncryption()
    if password:
        encryption = serialization.BestAvailableEncryption(password.encode())
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )


@pytest.fixture(scope="module")
def secured(start_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = trustme.CA()
    server, user = authority.issue_cert("127.0.0.1"), authority.issue_cert("worker")
    files = {
        "ca.pem": authority.cert_pem.bytes(),
        "other-ca.pem": trustme.CA().cert_pem.bytes(),
        "server.pem": private_key(server) + server.cert_chain_pems[0].bytes(),
        "user.pem": user.cert_chain_pems[0].bytes(),
        "user.key": private_key(user, KEY_PASSWORD),
        "password": f"{PASSWORD}\n".encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    protocols = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
    listeners = {name: (protocol, free_port()) for name, protocol in protocols.items()}
    users = f' user_admin="{PASSWORD}" user_limited="{PASSWORD}"'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^.*$/admin/",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": JAAS.format("plain.Plain", users),
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": JAAS.format("scram.Scram", ""),
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": JAAS.format("scram.Scram", ""),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin",
    }
    scram = [f"SCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]" for bits in (256, 512)]
    with start_cluster(properties=properties, listeners=listeners, users=scram) as cluster:

        def overrides(listener, mechanism=None, user="admin", password=None, ca="ca.pem"):
            tls = {"ca_file": str(folder / ca)}
            if listener == "MUTUAL":
                tls["certificate_file"] = str(folder / "user.pem")
                tls["key_file"] = str(folder / "user.key")
                tls["key_password"] = KEY_PASSWORD
            sasl = mechanism and {
                "mechanism": mechanism,
                "username": user,
                "password": password or f"${{file:{folder / 'password'}}}",
            }
            return [
                f"kafka.bootstrap_servers=127.0.0.1:{listeners[listener][1]}",
                f"kafka.tls={json.dumps(tls)}",
                f"kafka.sasl={json.dumps(sasl)}",
                "log.level=debug",
            ]

        yield SimpleNamespace(kafka=Kafka(cluster.address), overrides=overrides)


def allow(kafka, kind, name, operations, pattern=ResourcePatternType.LITERAL):
    bindings = [
        AclBinding(kind, name, pattern, "User:limited", "*", operation, AclPermissionType.ALLOW)
        for operation in operations
    ]
    for request in kafka.admin.create_acls(bindings).values():
        request.result()


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [
        ("TLS", None),
        ("MUTUAL", None),
        ("SASL", "PLAIN"),
        ("SASL", "SCRAM-SHA-256"),
        ("SASL", "SCRAM-SHA-512"),
    ],
)
def test_works_and_prints_no_secret(secured, new_job, listener, mechanism):
    job = new_job(secured.kafka, partitions=1)
    job.send(fleet(hosts=1, rows=700))
    overrides = secured.overrides(listener, mechanism)
    log = job.run(*overrides).log
    job.assert_exactly_once()
    check = [sys.executable, "-m", "worker", "check", "--config", job.config]
    result = subprocess.run(check + [f"--set={o}" for o in overrides], capture_output=True)
    assert result.returncode == 0, result.stderr
    printed = log + (result.stdout + result.stderr).decode()
    assert PASSWORD not in printed
    assert KEY_PASSWORD not in printed


def test_a_wrong_password_and_an_unknown_authority_are_named(secured, new_job):
    job = new_job(secured.kafka)
    wrong = job.start(*secured.overrides("SASL", "SCRAM-SHA-256", password="not-the-password"))
    untrusted = job.start(*secured.overrides("TLS", ca="other-ca.pem"))
    assert wrong.await_exit() == untrusted.await_exit() == 1
    assert "uthentication" in wrong.log.splitlines()[-1]
    assert "not-the-password" not in wrong.log
    assert "certificate verify failed" in untrusted.log.splitlines()[-1]


def test_the_documented_acls_suffice_and_missing_topics_are_named(secured, new_job):
    kafka = secured.kafka
    job = new_job(kafka, partitions=1)
    outputs = [f"{job.topic}.{suffix}" for suffix in ("alerts", "incidents", "rejected")]
    read, write = AclOperation.READ, AclOperation.WRITE
    allow(kafka, ResourceType.TOPIC, job.topic, [read])
    for topic in outputs:
        allow(kafka, ResourceType.TOPIC, topic, [write])
    allow(kafka, ResourceType.TOPIC, job.state_topic, [read, write])
    allow(kafka, ResourceType.GROUP, job.group, [read])
    limited = secured.overrides("SASL", "PLAIN", user="limited")

    refused = job.start(*limited)
    assert refused.await_exit() == 1
    assert all(topic in refused.log.splitlines()[-1] for topic in [*outputs, job.state_topic])

    # The worker may not describe these, so it must find the small limit by trial.
    for topic in outputs:
        kafka.create_topic(name=topic, config={"max.message.bytes": "200000"})
    kafka.create_topic(name=job.state_topic, config={"cleanup.policy": "compact"})
    refused = job.start(*limited)
    assert refused.await_exit() == 1
    assert "not allowed to start a transactional producer" in refused.log

    prefixed = ResourcePatternType.PREFIXED
    allow(kafka, ResourceType.TRANSACTIONAL_ID, f"{job.group}-", [write], prefixed)
    job.send([*fleet(hosts=1, rows=700), (b"key", b"x" * 300_000)])
    job.run(*limited)
    job.assert_exactly_once()
    [letter] = wait_for(lambda: job.read("rejected"), "the dead letter")
    assert dict(letter.headers())["anomaly.truncated"] == b"true"
