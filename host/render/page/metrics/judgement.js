// From counts to values, flags and verdicts. The rules are those of host/metric/evaluator.c, host/metric/verdict.c and
// host/analysis/gauge.c, and tests/e2e/test_html_metrics.py holds both to the same results.

import { clamp } from "page/data/arrays.js";
import { readInputs, runFormula, samplingSpread } from "page/metrics/formula.js";

/** @typedef {import("page/metrics/formula.js").Formula} Formula */
/** @typedef {import("page/metrics/formula.js").Scope} Scope */

/**
 * @typedef {object} Metric
 * @property {number | null} parent among the metrics of its part
 * @property {number} evidence
 * @property {string} unit
 * @property {import("page/data/tables.js").Row} cutoffs the same for all metrics
 * @property {{value: Formula, limit: Formula | false | null, condition: Formula | false | null,
 *     highIsBad: boolean, isShare: boolean, isEstimate: boolean} | null} rule
 */

/** @typedef {{metric: Metric, value: number, margin: number, standing: number, threshold: number, severity: number}} Value */

const [UNJUDGED, GOOD, UNSURE, EXCUSED, FLAGGED] = [0, 1, 2, 3, 4];
const [STALLS, CACHE, TLB, PACE] = [1, 2, 3, 4];

/**
 * @param {Formula | false | null} formula
 * @param {Scope} scope
 */
function run(formula, scope) {
    return formula ? runFormula(formula, readInputs(formula, scope)) : NaN;
}

/**
 * @param {Metric} metric
 * @param {Scope} scope
 * @param {boolean} isMinor
 * @returns {Value}
 */
function judge(metric, scope, isMinor) {
    const { rule } = metric;
    const result = { metric, value: NaN, margin: 0, standing: UNJUDGED, threshold: NaN, severity: 0 };
    if (!rule) return result;
    const inputs = readInputs(rule.value, scope);
    const value = runFormula(rule.value, inputs);
    if (Number.isNaN(value)) return result;
    const { below, above } = samplingSpread(rule.value, inputs, value);
    result.value = rule.isShare ? clamp(value, 0, 100) : value;
    result.margin = (below + above) / 2;
    if (rule.condition === null || run(rule.condition, scope) > 0) result.threshold = run(rule.limit, scope);
    if (Number.isNaN(result.threshold)) return result;

    const [larger, smaller] = rule.highIsBad ? [value, result.threshold] : [result.threshold, value];
    const [toGood, toBad] = rule.highIsBad ? [below, above] : [above, below];
    const excess = larger - smaller;
    if (excess > 0) result.severity = smaller > 0 ? larger / smaller : Infinity;
    if (excess > toGood) result.standing = isMinor ? EXCUSED : FLAGGED;
    else result.standing = -excess < toBad ? UNSURE : GOOD;
    return result;
}

/**
 * The standings of a metric's ancestors that were judged, nearest first.
 * @param {Value[]} values
 * @param {Metric} metric
 */
function standingsAbove(values, metric) {
    const standings = [];
    for (let at = metric.parent; at !== null; at = values[at].metric.parent)
        if (values[at].standing !== UNJUDGED) standings.push(values[at].standing);
    return standings;
}

/** @param {Value} judged */
function isKnown({ metric, value, margin, standing }) {
    const isPercent = metric.unit === "%";
    const isPast = standing === FLAGGED || standing === EXCUSED;
    const isNarrow = !isPercent || margin <= metric.cutoffs.max_margin_points;
    if (margin <= Math.abs(value) / 2) return isPast || isNarrow || standing === GOOD;
    if (standing === UNJUDGED) return isPercent && margin <= 1;
    return metric.rule?.highIsBad ? standing === GOOD || (isPast && margin <= value) : isPast;
}

/**
 * @param {Metric[]} metrics those of one part, parents first
 * @param {Scope} scope
 * @param {boolean} isMinor it has too little of the time to be flagged
 */
export function evaluate(metrics, scope, isMinor) {
    const values = metrics.map((metric) => judge(metric, scope, isMinor));
    for (const value of values)
        if (value.standing === FLAGGED && (standingsAbove(values, value.metric)[0] ?? FLAGGED) !== FLAGGED)
            value.standing = EXCUSED;
    for (const value of values)
        if (!Number.isNaN(value.value) && !isKnown(value))
            Object.assign(value, {
                value: NaN,
                severity: 0,
                standing: value.standing === UNJUDGED ? UNJUDGED : UNSURE,
            });
    return values;
}

/**
 * @param {Value} judged
 * @returns {import("page/data/tables.js").Measure}
 */
export function toMeasure({ metric, value, margin, standing, severity }) {
    const isPercent = metric.unit === "%";
    const { cutoffs } = metric;
    const isRough =
        margin * 100 > Math.abs(value) * cutoffs.rough_margin_percent ||
        (isPercent && margin > cutoffs.rough_margin_points) ||
        metric.rule?.isEstimate;
    return {
        value,
        isPercent,
        isRough,
        isFlagged: standing === FLAGGED,
        isClose: standing === FLAGGED && severity < cutoffs.close_severity,
    };
}

/** @param {Value[]} values */
export function reachVerdict(values) {
    /** @param {Value} value */
    const testimony = ({ metric, standing }) => {
        const least = Math.min(EXCUSED, standing, ...standingsAbove(values, metric));
        return least === EXCUSED ? FLAGGED : least;
    };
    /** @type {(standing: number, ...kinds: number[]) => Value[]} */
    const witnesses = (standing, ...kinds) =>
        values.filter((value) => kinds.includes(value.metric.evidence) && testimony(value) === standing);
    /** @type {(standing: number, ...kinds: number[]) => boolean} */
    const any = (standing, ...kinds) => witnesses(standing, ...kinds).length > 0;

    if (any(FLAGGED, STALLS)) return "data-bound";
    if (any(GOOD, STALLS)) return "compute-bound";
    if (any(FLAGGED, CACHE, TLB)) return "data-bound";
    const isCleared = any(GOOD, CACHE) || (any(GOOD, TLB) && any(GOOD, PACE));
    const isDoubted = witnesses(UNSURE, STALLS, CACHE, TLB).some(({ severity }) => severity > 0);
    return isCleared && !isDoubted ? "compute-bound" : "not enough data";
}
