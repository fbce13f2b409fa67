"""What `/metrics` tells an operator."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ruppert.status import State
from ruppert_service.service import Service

CONTENT_TYPE = prometheus_client.CONTENT_TYPE_LATEST
_COUNTERS = {
    "slices": "Slices computed and recorded",
    "lost_slices": "Slices in flight on a worker that left",
    "repairs": "Missing or damaged objects found in the store",
}


@dataclass(frozen=True)
class _Snapshot(Collector):
    service: Service

    def collect(self) -> Iterator[Metric]:
        dispatcher = self.service.dispatcher
        roster, states = dispatcher.roster, Counter(s.state for s in self.service.statuses())
        jobs = GaugeMetricFamily("ruppert_jobs", "Jobs by state", labels=["state"])
        for state in get_args(State):
            jobs.add_metric([state], states[state])
        yield jobs
        gauges = {
            "connected": ("Whether the scheduler answers", dispatcher.outage is None),
            "workers": ("Workers that are given work", len(roster.admitted)),
            "refused_workers": ("Workers that are given none", len(roster.refusals())),
            "threads": ("Threads of those that are given work", roster.threads),
            "busy_threads": ("Slices in flight", sum(len(m.running) for m in roster.admitted)),
            "data_free_bytes": (
                "Room in the data folder",
                shutil.disk_usage(self.service.data).free,
            ),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"ruppert_{name}", meaning, value)
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"ruppert_{name}", meaning, dispatcher.counts[name])
        yield from prometheus_client.PROCESS_COLLECTOR.collect()


def exposition(service: Service) -> bytes:
    return prometheus_client.generate_latest(_Snapshot(service))
