// Instrumented calls. The page has each thread's, and adds up those of the selected threads.

import { TreeShape } from "page/data/tree_shape.js";

/**
 * @typedef {object} CallSum
 * @property {number} function -1 if it is unknown
 * @property {number} calls
 * @property {number} self in seconds
 * @property {number} total
 * @property {number[]} rows that went into it
 */

/** A table of sums, each of one thread. */
class SumTable {
    /** @param {import("page/data/tables.js").Table} table */
    constructor(table) {
        this.thread = table.indexes("thread");
        this.function = table.indexes("function");
        this.calls = table.numbers("calls");
        this.selfNs = table.numbers("self_ns");
        this.totalNs = table.numbers("total_ns");
    }

    /**
     * @param {Iterable<number>} rows
     * @param {Uint8Array} threads
     * @param {Int32Array} keys by row: the function to sum it under
     */
    sum(rows, threads, keys = this.function) {
        /** @type {Map<number, CallSum>} */
        const sums = new Map();
        for (const row of rows) {
            if (threads[this.thread[row]] === 0) continue;
            const sum = sums.get(keys[row]) ?? { function: keys[row], calls: 0, self: 0, total: 0, rows: [] };
            sums.set(keys[row], sum);
            sum.calls += this.calls[row];
            sum.self += this.selfNs[row] / 1e9;
            sum.total += this.totalNs[row] / 1e9;
            sum.rows.push(row);
        }
        return [...sums.values()].sort((a, b) => b.total - a.total);
    }
}

export class Calls {
    #functions;
    #edges;
    #caller;
    #nodes;
    #shape;

    /** @param {import("page/data/tables.js").Tables} tables */
    constructor(tables) {
        this.notes = tables.get("call_functions").notes;
        this.#functions = new SumTable(tables.get("call_functions"));
        this.#edges = new SumTable(tables.get("call_edges"));
        this.#caller = tables.get("call_edges").indexes("caller");
        this.#nodes = new SumTable(tables.get("call_nodes"));
        this.#shape = new TreeShape(tables.get("call_nodes").indexes("depth"));
    }

    /** @param {Uint8Array} threads */
    functions(threads) {
        return this.#functions.sum(this.#functions.thread.keys(), threads);
    }

    /**
     * The calls of a function, by their caller.
     * @param {number} fn
     * @param {Uint8Array} threads
     */
    callers(fn, threads) {
        const rows = [...this.#caller.keys()].filter((row) => this.#edges.function[row] === fn);
        return this.#edges.sum(rows, threads, this.#caller);
    }

    /**
     * @param {number} fn
     * @param {Uint8Array} threads
     */
    callees(fn, threads) {
        return this.#edges.sum(
            [...this.#caller.keys()].filter((row) => this.#caller[row] === fn),
            threads,
        );
    }

    /**
     * The paths that go on from some nodes. Node 0 is above the roots.
     * @param {number[]} nodes
     * @param {Uint8Array} threads
     */
    pathsBelow(nodes, threads) {
        const { end } = this.#shape;
        const children = [];
        for (const node of nodes)
            for (let child = node + 1; child < end[node]; child = end[child]) children.push(child);
        return this.#nodes.sum(children, threads);
    }

    /** @param {number[]} nodes */
    hasPathsBelow(nodes) {
        return nodes.some((node) => this.#shape.end[node] > node + 1);
    }

    /**
     * The heaviest callee at each step, until a function spends more by itself than in that callee.
     * @param {Uint8Array} threads
     */
    criticalPath(threads) {
        /** @type {CallSum[]} */
        const path = [];
        for (;;) {
            const [heaviest] = this.pathsBelow(path.at(-1)?.rows ?? [0], threads);
            if (!heaviest || (path.at(-1)?.self ?? 0) > heaviest.total) return path;
            path.push(heaviest);
        }
    }
}
