// The open rows of a sorted tree, as one list. What is open and chosen outlasts a change of rows or of their order.

/**
 * What is remembered of a row, by the keys on the way to it.
 * @typedef {{isOpen: boolean, below: Map<unknown, Memory>}} Memory
 */

/**
 * @template Row
 * @typedef {{row: Row, depth: number, parent: Entry<Row> | null, isOpen: boolean}} Entry
 */

/**
 * @template Row
 * @typedef {object} TreeSource
 * @property {(row: Row) => unknown} keyOf what tells it from its siblings, whatever the filters
 * @property {(row: Row) => boolean} [hasChildren]
 * @property {(row: Row) => Row[]} [childrenOf]
 */

/** @template Row */
export class Outline {
    /** @type {Entry<Row>[]} */
    entries = [];
    /** @type {(rows: Row[]) => Row[]} */
    sort = (rows) => rows;
    #source;
    /** @type {Memory} */
    #top = { isOpen: true, below: new Map() };

    /** @param {TreeSource<Row>} source */
    constructor(source) {
        this.#source = source;
    }

    /** @param {Entry<Row>} entry */
    keysOf(entry) {
        const keys = [];
        for (let at = /** @type {Entry<Row> | null} */ (entry); at; at = at.parent)
            keys.push(this.#source.keyOf(at.row));
        return keys.reverse();
    }

    /**
     * Opens every row on a way down, from the next `setRows` on. Returns the last.
     * @param {unknown[]} keys
     */
    openPath(keys) {
        return keys.reduce((/** @type {Memory} */ above, key) => {
            const memory = above.below.get(key) ?? { isOpen: true, below: new Map() };
            above.below.set(key, memory);
            memory.isOpen = true;
            return memory;
        }, this.#top);
    }

    /**
     * The index of the entry that the keys lead to, or of the last one on the way that there is; or -1.
     * @param {unknown[]} keys
     */
    find(keys) {
        let found = -1;
        for (let index = 0, depth = 0; index < this.entries.length && depth < keys.length; index++) {
            const entry = this.entries[index];
            if (entry.depth < depth) break;
            if (entry.depth === depth && this.#source.keyOf(entry.row) === keys[depth]) {
                found = index;
                depth++;
            }
        }
        return found;
    }

    /**
     * It does not recurse, since a stack may be very deep.
     * @param {Row[]} rows
     * @param {Entry<Row> | null} parent
     * @param {Memory} memory the parent's
     */
    #unfold(rows, parent, memory) {
        const entries = [];
        const levels = [{ rows: this.sort(rows), next: 0, parent, memory }];
        for (let level; (level = levels.at(-1)); ) {
            if (level.next === level.rows.length) {
                levels.pop();
                continue;
            }
            const row = level.rows[level.next++];
            const own = level.memory.below.get(this.#source.keyOf(row));
            const depth = level.parent ? level.parent.depth + 1 : 0;
            /** @type {Entry<Row>} */
            const entry = { row, depth, parent: level.parent, isOpen: Boolean(own?.isOpen) };
            entries.push(entry);
            if (own?.isOpen)
                levels.push({ rows: this.sort(this.#childrenOf(row)), next: 0, parent: entry, memory: own });
        }
        return entries;
    }

    /** @param {Row} row */
    #childrenOf(row) {
        return this.#source.childrenOf?.(row) ?? [];
    }

    /** @param {Row[]} rows */
    setRows(rows) {
        this.entries = this.#unfold(rows, null, this.#top);
    }

    /** @param {number} index */
    canOpen(index) {
        return Boolean(this.#source.hasChildren?.(this.entries[index].row));
    }

    /** @param {number} index */
    toggle(index) {
        const { entries } = this;
        const entry = entries[index];
        if (!this.canOpen(index)) return;
        const memory = this.openPath(this.keysOf(entry));
        entry.isOpen = memory.isOpen = !entry.isOpen;
        let end = index + 1;
        while (end < entries.length && entries[end].depth > entry.depth) end++;
        const below = entry.isOpen ? this.#unfold(this.#childrenOf(entry.row), entry, memory) : [];
        this.entries = entries.slice(0, index + 1).concat(below, entries.slice(end));
    }
}
