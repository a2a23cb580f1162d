// The shape of a tree whose nodes are numbered in depth-first order. Node 0 is the top, above the roots.

export class TreeShape {
    /** @param {Int32Array} depth by node: 0 for the top, and 1 for a root */
    constructor(depth) {
        const count = depth.length;
        const parent = new Int32Array(count);
        const end = new Int32Array(count).fill(count);
        for (let node = 1; node < count; node++) {
            let above = node - 1;
            for (; depth[above] >= depth[node]; above = parent[above]) end[above] = node;
            parent[node] = above;
        }
        this.count = count;
        this.depth = depth;
        this.parent = parent;
        /** A node and all below it are the numbers from its own up to its `end`. */
        this.end = end;
    }

    /**
     * The children that weigh something, heaviest first.
     * @param {number} node
     * @param {Float64Array} total
     */
    children(node, total) {
        const children = [];
        for (let child = node + 1; child < this.end[node]; child = this.end[child])
            if (total[child] > 0) children.push(child);
        return children.sort((a, b) => total[b] - total[a]);
    }

    /**
     * From a root down to `node`.
     * @param {number} node
     */
    path(node) {
        const path = [];
        for (let at = node; at; at = this.parent[at]) path.push(at);
        return path.reverse();
    }

    /**
     * Each node's weight with that of all below it.
     * @param {Float64Array} self
     */
    totals(self) {
        const { parent } = this;
        const total = self.slice();
        for (let node = this.count - 1; node > 0; node--) total[parent[node]] += total[node];
        return total;
    }
}
