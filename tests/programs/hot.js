// Spends most of a second of CPU time in outer -> hotLoop.
function hotLoop(x) {
    for (let i = 0; i < 50000; i++) {
        x = (Math.imul(x, 1103515245) + (x >>> 7)) | 0;
    }
    return x;
}

function outer(x) {
    return hotLoop(x) + 1;
}

const until = process.cpuUsage().user + 800000;
let x = 1;
while (process.cpuUsage().user < until) {
    x = outer(x);
}
console.log(x);
