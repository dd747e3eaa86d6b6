"""The `check` command. It reads the newest records of the topic, and writes nothing to Kafka."""

import argparse
import sys

from worker.check import report
from worker.check.config_file import config_file
from worker.check.sample import Sample, documents_of, guess_format, take_sample
from worker.check.suggest import suggest
from worker.check.trial import try_settings
from worker.config import Settings, load_settings
from worker.errors import UserError
from worker.ingest import RowBuilder
from worker.ingest.settings import InputSettings


def main(options: argparse.Namespace) -> None:
    settings = load_settings(options.config, options.overrides)
    RowBuilder(settings.input, settings.schema_registry, settings.limits)  # Its own checks.
    sample = take_sample(settings)
    if settings.input.features:
        _check(settings, sample)
    else:
        _suggest(settings, sample, options)


def _check(settings: Settings, sample: Sample) -> None:
    page = report.Page(sys.stdout)
    page.topic(settings, sample)
    if not sample.size:
        return
    page.fields(documents_of(settings, sample))
    trial = try_settings(settings, sample)
    page.trial(settings, trial)
    if not trial.rows:
        raise UserError("these settings give no rows from the sample")


def _suggest(settings: Settings, sample: Sample, options: argparse.Namespace) -> None:
    """The settings are alone on standard output, to be saved as they are."""
    page = report.Page(sys.stderr)
    page.topic(settings, sample)
    if not sample.size:
        raise UserError(f"topic {settings.input.topic} has no records to suggest settings from")
    settings = _with_input(settings, guess_format(settings, sample))
    documents = documents_of(settings, sample)
    page.fields(documents)
    if not documents.items:
        page.trial(settings, try_settings(settings, sample))
        raise UserError("no record in the sample can be used, so there is nothing to suggest")
    suggestion = suggest(settings, documents.items)
    settings = _with_input(settings, suggestion.input)
    page.trial(settings, try_settings(settings, sample))
    page.section("Suggested settings", ["Save them with `> worker.yaml`, and pass that to `run`."])
    print(config_file(options, settings, suggestion.left_out), end="")


def _with_input(settings: Settings, changes: dict[str, object]) -> Settings:
    written = settings.input.model_dump(exclude_unset=True) | changes
    return settings.model_copy(update={"input": InputSettings.model_validate(written)})
