"""Records, or the columns of a table, to rows for the detector."""

from worker.ingest.builder import RowBuilder
from worker.ingest.spread import SpreadWatch
from worker.ingest.types import NO_TIME, Ingested, Records, Rejection, Rows

__all__ = ["NO_TIME", "Ingested", "Records", "Rejection", "RowBuilder", "Rows", "SpreadWatch"]
