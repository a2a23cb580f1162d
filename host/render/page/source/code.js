// The page's source lines and instructions. host/page_data/source.c describes its tables.

/** @typedef {import("page/data/report.js").Report} Report */

/**
 * A column of the samples, whose codes count within each function. A code that is new stands for the next value.
 * @param {Report} report
 * @param {string} key
 */
function decode({ tables, tree, samples, functions }, key) {
    const values = tables.get(`code_${key}_values`).indexes("value");
    /** @type {number[][]} */
    const known = Array.from({ length: functions.count }, () => []);
    let next = 0;
    return tables
        .get("code_samples")
        .indexes(key)
        .map((code, sample) => (known[tree.function[samples.node[sample]]][code] ??= values[next++]));
}

export class Code {
    /** @param {Report} report */
    constructor(report) {
        const { tables } = report;
        this.blocks = tables.get("code_blocks").rows();
        this.pieces = tables.get("code_pieces").rows();
        /** Those that the page has code for. */
        this.functions = new Set(this.blocks.map((block) => /** @type {number} */ (block.function)));

        const lines = tables.get("code_lines");
        this.lines = { number: lines.numbers("line"), hasCode: lines.indexes("has_code"), text: lines.texts("text") };

        const origins = tables.get("code_origins");
        this.origins = {
            function: origins.indexes("function"),
            row: origins.indexes("row"),
            name: origins.texts("name"),
        };

        const instructions = tables.get("code_instructions");
        const firstOrigin = new Int32Array(instructions.rowCount + 1);
        this.instructionOfOrigin = new Int32Array(origins.rowCount);
        instructions.indexes("origins").forEach((count, index) => {
            firstOrigin[index + 1] = firstOrigin[index] + count;
            this.instructionOfOrigin.fill(index, firstOrigin[index], firstOrigin[index + 1]);
        });
        this.instructions = {
            count: instructions.rowCount,
            address: instructions.numbers("address"),
            piece: instructions.indexes("piece"),
            text: instructions.texts("text"),
            firstOrigin,
        };

        const chains = tables.get("code_chains");
        this.chains = {
            parent: chains.indexes("back").map((back, chain) => chain - back),
            instruction: chains.indexes("instruction"),
            notes: chains.notes,
        };
        this.samples = { instruction: decode(report, "instruction"), chain: decode(report, "chain") };

        /** Where the chains leave calls out: the totals of all samples, by the event that the page was made for. */
        this.wholeTotals = tables.has("code_line_totals") && {
            lines: tables.get("code_line_totals").numbers("total"),
            instructions: tables.get("code_instruction_totals").numbers("total"),
        };
    }

    /**
     * A function's instructions in order, each with the rows of that function's lines that it is on, innermost first.
     * @param {number} fn
     */
    instructionsOf(fn) {
        /** @type {Map<number, number[]>} */
        const found = new Map();
        this.origins.function.forEach((other, origin) => {
            if (other !== fn) return;
            const rows = found.get(this.instructionOfOrigin[origin]) ?? [];
            const row = this.origins.row[origin];
            if (row >= 0 && !rows.includes(row)) rows.push(row);
            found.set(this.instructionOfOrigin[origin], rows);
        });
        return found;
    }

    /** The paths of the files that the page holds lines of. */
    files() {
        return [...new Set(this.blocks.flatMap(({ path }) => /** @type {string} */ (path) ?? []))].sort();
    }
}
