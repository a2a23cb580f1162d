// One function's lines and instructions, weighed under the page's filters as the source and asm views weigh them.

/** @typedef {import("page/source/code.js").Code} Code */
/** @typedef {import("page/data/selection.js").Selection} Selection */

/**
 * A line, an instruction, or a heading above some.
 * @typedef {object} CodeRow
 * @property {number} index in its list
 * @property {string} [heading]
 * @property {string} label its line number or address
 * @property {string | null} text
 * @property {boolean} hasCode
 * @property {number} origin of an instruction that another function was inlined as; else -1
 * @property {CodeRow[]} linked a line's instructions, or an instruction's lines
 * @property {number} self
 * @property {number} own the same with what was inlined
 * @property {number} total
 * @property {number[]} events the self weight of each, by its index
 */

const MIN_OWN_SHARE = 0.05;

/**
 * @param {CodeRow[]} list
 * @param {Partial<CodeRow>} fields
 */
function addRow(list, fields) {
    const blank = {
        label: "",
        text: null,
        hasCode: true,
        origin: -1,
        linked: [],
        self: 0,
        own: 0,
        total: 0,
        events: [],
    };
    /** @type {CodeRow} */
    const row = { index: list.length, ...blank, ...fields };
    list.push(row);
    return row;
}

export class Listing {
    #code;
    /** @type {(CodeRow | undefined)[]} by the page's index of an instruction */
    #rowOf;
    /** @type {Map<number, CodeRow>} by the page's index of a line */
    #lineRows = new Map();

    /**
     * @param {import("page/data/report.js").Report} report
     * @param {Code} code
     * @param {number} fn
     */
    constructor(report, code, fn) {
        this.#code = code;
        this.#rowOf = Array.from({ length: code.instructions.count });
        this.function = fn;
        /** @type {CodeRow[]} */
        this.lines = [];
        /** @type {CodeRow[]} */
        this.instructions = [];
        /** @type {Set<string>} */
        this.problems = new Set();
        this.#addLines();
        this.#addInstructions(report.functions.brief);
    }

    #addLines() {
        const { blocks, lines } = this.#code;
        const own = blocks.filter((block) => block.function === this.function);
        for (const block of own.sort((a, b) => b.count - a.count)) {
            if (block.problem) this.problems.add(block.problem);
            addRow(this.lines, { heading: block.path ?? block.file ?? "Code without lines" });
            for (let at = block.first; at < block.first + block.count; at++) {
                const number = lines.number[at];
                const followsGap = at > block.first && lines.number[at - 1] && number !== lines.number[at - 1] + 1;
                if (followsGap && block.path) addRow(this.lines, { heading: "⋯" });
                const fields = { label: number ? String(number) : "", hasCode: Boolean(lines.hasCode[at]) };
                this.#lineRows.set(at, addRow(this.lines, { ...fields, text: number ? lines.text[at] : "(no line)" }));
            }
        }
    }

    /** @param {string[]} names */
    #addInstructions(names) {
        const { instructions, origins, pieces } = this.#code;
        let previous = -1;
        for (const [at, rows] of this.#code.instructionsOf(this.function)) {
            const piece = pieces[instructions.piece[at]];
            if (piece.problem) this.problems.add(piece.problem);
            const prefix = piece.function === this.function ? "" : "inlined into ";
            if (instructions.piece[previous] !== instructions.piece[at])
                addRow(this.instructions, { heading: prefix + names[piece.function] + piece.suffix });
            else if (at !== previous + 1) addRow(this.instructions, { heading: "⋯" });
            const innermost = instructions.firstOrigin[at];
            const row = addRow(this.instructions, {
                label: instructions.address[at].toString(16),
                text: instructions.text[at],
                origin: origins.function[innermost] === this.function ? -1 : innermost,
                linked: rows.flatMap((line) => this.#lineRows.get(line) ?? []),
            });
            for (const line of row.linked) line.linked.push(row);
            this.#rowOf[at] = row;
            previous = at;
        }
    }

    /** By chain: the innermost link that is a call in this function, or 0. */
    #findOwnLinks() {
        const { parent, instruction } = this.#code.chains;
        const own = new Int32Array(parent.length);
        for (let chain = 1; chain < own.length; chain++)
            own[chain] = this.#rowOf[instruction[chain]] ? chain : own[parent[chain]];
        return own;
    }

    /**
     * A sample counts once for a row, so it adds nothing to one that is among the calls above.
     * @param {CodeRow} row
     * @param {number} weight
     * @param {Int32Array} own
     * @param {number} above the chain of those calls
     */
    #addTotal(row, weight, own, above) {
        const { parent, instruction } = this.#code.chains;
        let isNew = true;
        let newLines = row.linked;
        for (let link = own[above]; link; link = own[parent[link]]) {
            const call = /** @type {CodeRow} */ (this.#rowOf[instruction[link]]);
            isNew &&= call !== row;
            if (newLines.some((line) => call.linked.includes(line)))
                newLines = newLines.filter((line) => !call.linked.includes(line));
        }
        if (isNew) row.total += weight;
        for (const line of newLines) line.total += weight;
    }

    /** @param {Selection} selection */
    weigh(selection) {
        const { events, samples } = selection.report;
        const { chains, samples: places } = this.#code;
        for (const row of [...this.lines, ...this.instructions])
            Object.assign(row, { self: 0, own: 0, total: 0, events: events.map(() => 0) });
        const own = this.#findOwnLinks();
        const below = new Float64Array(own.length);
        for (const sample of selection.samples) {
            const weight = selection.weightOf(sample);
            below[places.chain[sample]] += weight;
            const row = places.instruction[sample] < 0 ? undefined : this.#rowOf[places.instruction[sample]];
            if (!row) continue;
            const { leader, share } = events[samples.event[sample]];
            if (leader !== null) row.events[leader] += Math.round(samples.period[sample] * share);
            row.own = row.self += weight;
            if (weight) this.#addTotal(row, weight, own, places.chain[sample]);
        }
        for (let chain = own.length - 1; chain > 0; chain--) {
            const call = this.#rowOf[chains.instruction[chain]];
            below[chains.parent[chain]] += below[chain];
            if (call && below[chain]) this.#addTotal(call, below[chain], own, chains.parent[chain]);
        }
        for (const { origin, linked, self, events: counts } of this.instructions) {
            for (const line of linked) line.own += self;
            if (origin >= 0 || !linked.length) continue;
            linked[0].self += self;
            counts.forEach((count, event) => (linked[0].events[event] += count));
        }
    }

    /** For a selection of all the page's samples. */
    takeWholeTotals() {
        const totals = this.#code.wholeTotals;
        if (!totals) return;
        for (const [at, row] of this.#lineRows) row.total = totals.lines[at];
        this.#rowOf.forEach((row, at) => row && (row.total = totals.instructions[at]));
    }
}

/**
 * The rows that weigh something, hottest first: by their own instructions, inlined ones included, unless those hardly
 * count beside the calls.
 * @param {CodeRow[]} rows
 */
export function rankRows(rows) {
    const ranked = rows.filter((row) => row.total > 0).sort((a, b) => b.total - a.total);
    const ownSum = ranked.reduce((sum, row) => sum + row.own, 0);
    return ownSum >= MIN_OWN_SHARE * ranked[0]?.total ? ranked.sort((a, b) => b.own - a.own) : ranked;
}
