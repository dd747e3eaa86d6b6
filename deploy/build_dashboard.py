"""Writes the Grafana dashboard: python deploy/build_dashboard.py"""

import json
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

TARGET = Path(__file__).parent / "chart/files/dashboard.json"
SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")


def series(name, *matchers):
    selector = ",".join(['namespace=~"$namespace"', 'job="$job"', *matchers])
    return f"anomaly_worker_{name}{{{selector}}}"


def rate(name, by="", *matchers):
    return f"sum by ({by}) (rate({series(name, *matchers)}[$__rate_interval]))"


def quantile(share, name):
    return f"histogram_quantile({share}, {rate(f'{name}_bucket', 'le')})"


def steps(first, then, at):
    levels = [models.Threshold(color=first), models.Threshold(value=at, color=then)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(levels)


def number(title, query, unit, colours):
    return (
        stat.Panel()
        .title(title)
        .span(4)
        .height(4)
        .unit(unit)
        .thresholds(colours)
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().expr(query).instant().ref_id("A"))
    )


def graph(title, description, unit, queries, span=8):
    legend = common.VizLegendOptions().show_legend(True)
    panel = timeseries.Panel().title(title).description(description).span(span).height(8)
    for letter, (name, query) in zip("ABCD", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().expr(query).legend_format(name).ref_id(letter))
    return panel.unit(unit).legend(legend).min(0)


def against_threshold(title, description, query):
    line = common.GraphThresholdsStyleConfig().mode(options.GraphThresholdsStyleMode.DASHED)
    scale = common.ScaleDistributionConfig().type(options.ScaleDistribution.LOG).log(10)
    panel = graph(title, description, "none", {"{{entity}}": query}, span=12)
    return (
        panel.min(0.1)
        .scale_distribution(scale)
        .thresholds(steps("transparent", "red", 1))
        .thresholds_style(line)
    )


def blame_table(title, description, name):
    query = prometheus.Dataquery().expr(f"max by (entity, feature) ({series(name)})")
    columns = {"excludeByName": {"Time": True}, "renameByName": {"Value": "share"}}
    return (
        table.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(8)
        .no_value("None")
        .with_target(query.instant().format(PromQueryFormat.TABLE).ref_id("A"))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=columns))
        .sort_by([common.TableSortByFieldState().display_name("entity")])
        .override_by_name("share", [models.DynamicConfigValue(id_val="unit", value="percentunit")])
    )


def is_it_working():
    at_least_one = steps("red", "green", 1)
    commit = f"time() - max({series('last_commit_timestamp_seconds')} > 0)"
    ready = series("models", 'state="ready"')
    return [
        number("Workers connected", f"sum({series('connected')})", "none", at_least_one),
        number("Records read", rate("records_total"), "cps", steps("red", "green", 1e-9)),
        number("Behind by", f"max({series('delay_seconds')})", "s", steps("green", "red", 300)),
        number("Since the last commit", commit, "s", steps("green", "orange", 120)),
        number("Models ready", f"sum({ready})", "short", at_least_one),
        number(
            "Open incidents", f"sum({series('open_incidents')})", "short", steps("green", "red", 1)
        ),
        graph(
            "Records by outcome",
            "Rejected records are on the dead-letter topic, with the reason.",
            "cps",
            {"{{outcome}}": rate("records_total", "outcome")},
        ),
        graph(
            "Lag by partition",
            "Records waiting to be read.",
            "short",
            {"{{partition}}": f"max by (partition) ({series('lag_records')})"},
        ),
        graph(
            "Rows by status",
            "Only scored rows can alert. Overflow means that the cap on entities is reached.",
            "cps",
            {"{{status}}": rate("rows_total", "status")},
        ),
    ]


def what_is_anomalous():
    scored = rate("rows_total", "", 'status="scored"')
    return [
        blame_table(
            "Open incidents",
            "Each open incident, with the features to blame.",
            "incident_blame_ratio",
        ),
        graph(
            "Incidents over time",
            "One band for each entity with an open incident.",
            "none",
            {"{{entity}}": f"max by (entity) ({series('incident_open')})"},
            span=12,
        )
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
        .fill_opacity(60),
        against_threshold(
            "Most unusual entities",
            "Evidence over its threshold. Incidents open when it stays above the line.",
            f"max by (entity) ({series('entity_evidence_ratio')})",
        ),
        blame_table(
            "Features to blame",
            "What is behind the evidence of the most unusual entities.",
            "entity_blame_ratio",
        ),
        against_threshold(
            "Latest error",
            "Error over its threshold, for the same entities. A row above the line is an alert.",
            f"max by (entity) ({series('entity_error_ratio')})",
        ),
        graph(
            "Share of rows that alert",
            "Healthy input gives about 100 less model.percentile: 1% by default.",
            "percentunit",
            {"alerts": f"{rate('alerts_total')} / {scored}"},
            span=12,
        ),
    ]


def models_and_resources():
    def each_worker(title, description, unit, query):
        return graph(title, description, unit, {"{{instance}}": query})

    return [
        graph(
            "Models",
            "A warming model gives no verdicts.",
            "short",
            {"{{state}}": f"sum by (state) ({series('models')})"},
        ),
        each_worker("Components", "Mean of ready models.", "none", series("model_components")),
        each_worker(
            "Variance kept",
            "Mean of ready models.",
            "percentunit",
            series("model_variance_kept_ratio"),
        ),
        graph(
            "Refit time",
            "A refit holds up the loop.",
            "s",
            {f"p{rank}": quantile(rank / 100, "refit_duration_seconds") for rank in (50, 99)},
        ),
        each_worker(
            "CPU",
            "A worker near one core is at its limit: add workers.",
            "percentunit",
            rate("process_cpu_seconds_total", "instance"),
        ),
        each_worker("Memory", "Resident.", "bytes", series("process_resident_memory_bytes")),
    ]


def label_variable(name, series):
    return (
        dashboard.QueryVariable(name)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def build():
    namespace = label_variable("namespace", "anomaly_worker_build_info")
    board = (
        dashboard.Dashboard("Anomaly worker")
        .uid("anomaly-worker")
        .refresh("10s")
        .time("now-30m", "now")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(namespace.include_all(True).all_value(".*"))
        .with_variable(label_variable("job", 'anomaly_worker_build_info{namespace=~"$namespace"}'))
    )
    rows = {
        "Is it working?": is_it_working(),
        "What is anomalous, and why?": what_is_anomalous(),
        "Models and resources": models_and_resources(),
    }
    ids = iter(range(1, 1000))
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)).datasource(SOURCE))
    return json.dumps(board.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


if __name__ == "__main__":
    TARGET.write_text(build())
