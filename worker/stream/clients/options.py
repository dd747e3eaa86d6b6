"""What both clients do with the user's options and secrets."""

import re

from worker.config import KafkaSettings
from worker.errors import FatalError, Unavailable, UserError

_RESERVED = {
    "group.id": "set kafka.group_id",
    "auto.offset.reset": "set input.start",
    "transactional.id": "set kafka.delivery",
    "enable.auto.commit": "the worker commits offsets together with its output",
    "isolation.level": "saved state is only correct when read as read_committed",
    "acks": "offsets are committed only after every replica has the output",
    "request.required.acks": "offsets are committed only after every replica has the output",
    "enable.idempotence": "saved state depends on the order of writes",
}
_SECRET_NAME = re.compile(r"pass|secret|token|key|jaas|oauthbearer.config|proxy")


def refuse_reserved(settings: KafkaSettings) -> None:
    for name in settings.options:
        if why := _RESERVED.get(name.replace("_", ".")):
            raise UserError(f"kafka.options.{name} cannot be set: {why}")


def transaction_timeout_ms(settings: KafkaSettings) -> int:
    """A dead worker's open transaction holds up readers and restores for this long."""
    return int(1000 * min(10, max(3, settings.session_timeout_seconds)))


def redact(text: str, settings: KafkaSettings) -> str:
    """A client's own words, which may quote its configuration, without secrets."""
    secrets = [str(value) for name, value in settings.options.items() if _SECRET_NAME.search(name)]
    for secret in (
        settings.sasl and settings.sasl.password,
        settings.tls and settings.tls.key_password,
    ):
        if secret:
            secrets.append(secret.get_secret_value())
    for text_to_hide in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(text_to_hide, "***")
    return " ".join(text.split())


def unreachable(settings: KafkaSettings, cause: str) -> Unavailable:
    return Unavailable(
        f"cannot reach Kafka at {settings.bootstrap_servers} over {settings.security_protocol}: "
        f"{redact(cause, settings)}. Check kafka.bootstrap_servers, kafka.tls and kafka.sasl."
    )


def not_allowed(doing: str, cause: str) -> FatalError:
    return FatalError(f"not allowed to {doing}: {cause}. docs/security.md lists the ACLs needed.")
