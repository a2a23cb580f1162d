// The page's source lines and instructions. host/analysis/page_source.c describes its tables.

/** @typedef {import("page/data/tables.js").Tables} Tables */

export class Code {
    /** @param {Tables} tables */
    constructor(tables) {
        this.blocks = tables.get("code_blocks").rows();
        this.pieces = tables.get("code_pieces").rows();
        /** Those that the page has code for. */
        this.functions = new Set(this.blocks.map((block) => /** @type {number} */ (block.function)));

        const lines = tables.get("code_lines");
        this.lines = { number: lines.numbers("line"), hasCode: lines.indexes("has_code"), text: lines.texts("text") };

        const origins = tables.get("code_origins");
        this.origins = { function: origins.indexes("function"), row: origins.indexes("row"), name: origins.texts("name") };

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
        const samples = tables.get("code_samples");
        this.samples = {
            instruction: samples.indexes("instruction").map((number) => number - 1),
            chain: samples.indexes("chain"),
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
