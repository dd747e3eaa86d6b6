from datetime import UTC, datetime

from worker.demo.fleet import Fault
from worker.demo.scorecard import score
from worker.demo.views import summary
from worker.events import Contribution, Incident, Source


def incident(pump, tick, status="firing"):
    return Incident(
        id=f"{pump}:{tick}",
        entity=pump,
        status=status,
        started=datetime.fromtimestamp(tick, UTC).isoformat(),
        peak_evidence=2,
        source=Source("metrics", 0, tick),
        features=[Contribution("rpm", 1400, 1450, 1)],
    )


def test_only_an_incident_on_the_right_pump_at_the_right_time_is_a_catch():
    faults = [
        Fault("pump-1", "worn bearing", range(10, 20)),
        Fault("pump-2", "blocked fan", range(30, 40)),
        Fault("pump-3", "blocked fan", range(50, 60)),
    ]
    incidents = [
        incident("pump-1", 12),
        incident("pump-1", 12, "resolved"),
        incident("pump-1", 18),  # Flapping.
        incident("pump-2", 29),  # Too early.
        incident("pump-1", 35),  # Another pump's fault.
        incident("pump-2", 40),  # Too late.
    ]
    card = score(faults, incidents, lambda time: round(time.timestamp()))
    assert summary(card, ticks=51, alerts=9)[1:] == [
        "pump-1  worn bearing        caught in 0.3 s: rpm 1400, expected 1450",
        "pump-2  blocked fan         missed",
        "pump-3  blocked fan         missed (cut short by the end)",
        "Faults injected: 3. Faults caught: 1. False or repeated incidents: 4.",
        "Alerts: 9, on 408 readings.",
    ]
