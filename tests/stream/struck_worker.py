"""The worker, made to send itself a signal after a chosen call.

python -m tests.stream.struck_worker SIGKILL,flush,3 run --config FILE
"""

import signal
import sys
from itertools import count

from worker import cli
from worker.state.store import StoredRecords
from worker.stream.clients.confluent.producer import ConfluentProducer
from worker.stream.clients.kafka_python.producer import KafkaPythonProducer
from worker.stream.commit import Committer
from worker.stream.partition import Partition

OWNERS = [ConfluentProducer, KafkaPythonProducer, StoredRecords, Partition, Committer]


def strike_after(owner, name, nth, signal_name):
    original = getattr(owner, name)
    calls = count(1)

    def struck(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(calls) == nth:
            print("struck", flush=True)
            signal.raise_signal(signal.Signals[signal_name])
        return result

    setattr(owner, name, struck)


if __name__ == "__main__":
    signal_name, method, nth = sys.argv[1].split(",")
    for owner in OWNERS:
        if hasattr(owner, method):
            strike_after(owner, method, int(nth), signal_name)
    sys.exit(cli.main(sys.argv[2:]))
