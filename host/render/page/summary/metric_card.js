// The whole run's metrics as a tree, in which the flagged ones start open.

import { explainMetric, measureText } from "page/metrics/cells.js";
import { card, unavailableList } from "page/summary/card.js";
import { figure } from "page/summary/run_cards.js";
import { el, noteList } from "page/ui/dom.js";
import { withTooltip } from "page/ui/tooltip.js";

/** @typedef {import("page/metrics/gauge.js").Metric} Metric */
/** @typedef {import("page/metrics/gauge.js").MetricModel} MetricModel */

const MAX_HEADLINES = 3;

/** @param {Metric} metric */
function isAvailable(metric) {
    return metric.is_shown && !metric.reason;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Metric} metric
 */
function explained(element, metric) {
    return withTooltip(element, () => explainMetric(metric, metric.limit, metric.value.isFlagged));
}

/**
 * A metric whose parent is unavailable hangs from the nearest ancestor that is not.
 * @param {Metric[]} metrics of one part
 * @param {Metric | null} parent
 * @returns {HTMLElement[]}
 */
function branches(metrics, parent) {
    /** @type {(metric: Metric) => Metric | null} */
    const above = ({ parent: at }) =>
        at === null ? null : isAvailable(metrics[at]) ? metrics[at] : above(metrics[at]);
    return metrics
        .filter((metric) => isAvailable(metric) && above(metric) === parent)
        .map((metric) => {
            const children = branches(metrics, metric);
            const cells = [
                el("span", "name", metric.label),
                el("span", "dim", metric.limit),
                measureText(metric.value),
            ];
            const attributes = { class: "metric", "data-metric": metric.key };
            if (!children.length) return explained(el("div", { ...attributes, tabindex: 0 }, ...cells), metric);
            const isOpen =
                metric.value.isFlagged || (!metric.limit && children.some((child) => child.querySelector(".flagged")));
            return el(
                "details",
                { open: isOpen ? "" : null },
                explained(el("summary", attributes, ...cells), metric),
                ...children,
            );
        });
}

/** @param {MetricModel} model */
function unavailable({ metrics }) {
    const missing = metrics.filter((metric) => metric.is_shown && metric.reason);
    return unavailableList(
        "metric",
        missing.map((metric) => [metric.title, metric.reason]),
    );
}

/**
 * @param {MetricModel} model
 * @param {boolean} hasHardware
 */
export function metricCard(model, hasHardware) {
    if (!model.metrics.some(isAvailable)) return null;
    const trees = model.byPart.flatMap((metrics, part) => {
        const coreType = model.parts[part].core_type;
        const tree = branches(metrics, null);
        return coreType && tree.length ? [el("h3", "", `On ${coreType}`), ...tree] : tree;
    });
    const heading = el(
        "div",
        "metric heading",
        el("span", "name", "Metric"),
        el("span", "", "Flagged if"),
        el("span", "", "Value"),
    );
    const notes = hasHardware ? ["A CPU that is stalled, as on memory, counts as busy.", ...model.notes] : [];
    return card(
        "metrics",
        "Metrics",
        "whole run",
        heading,
        ...trees,
        noteList(notes),
        hasHardware && unavailable(model),
    );
}

/**
 * Flagged ones first.
 * @param {MetricModel} model
 */
export function metricFigures({ metrics, parts }) {
    const headlines = metrics.filter((metric) => isAvailable(metric) && metric.is_headline && metric.needs_pmu);
    headlines.sort((a, b) => b.value.isFlagged - a.value.isFlagged);
    return headlines.slice(0, MAX_HEADLINES).map((metric) => {
        const detail = [metric.unit !== "%" && metric.unit, parts[metric.part].core_type].filter(Boolean).join(", ");
        return explained(figure(metric.title, measureText(metric.value), detail), metric);
    });
}
