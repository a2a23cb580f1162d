// Quantities over time.

import { formatNumber } from "page/ui/format.js";

/** @typedef {import("page/data/tables.js").Tables} Tables */

/**
 * @typedef {object} Series
 * @property {string} title
 * @property {Float64Array} values NaN where it was not measured
 * @property {Float64Array} startUs of each value's span
 * @property {Float64Array} endUs
 * @property {number} ceiling the top of its chart
 * @property {(value: number) => string} format
 */

/** @param {Float64Array} values */
function greatest(values) {
    return values.reduce((most, value) => (value > most ? value : most), 0);
}

/**
 * @param {Tables} tables
 * @returns {Series[]}
 */
export function bandwidthSeries(tables) {
    if (!tables.has("bandwidth")) return [];
    const table = tables.get("bandwidth");
    const values = table.numbers("total_gb_s");
    const isEstimate = table.indexes("estimate").includes(1);
    const series = {
        title: isEstimate ? "Bandwidth, estimated" : "Memory bandwidth",
        values,
        startUs: table.numbers("time_s").map((seconds) => seconds * 1e6),
        endUs: table.numbers("end_s").map((seconds) => seconds * 1e6),
        ceiling: greatest(values),
        format: (/** @type {number} */ value) => `${formatNumber(value)} GB/s`,
    };
    return values.some(Number.isFinite) ? [series] : [];
}
