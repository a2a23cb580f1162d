/** Spends a second of CPU time in main -> outer -> hotLoop. */
public class Hot {
    static long hotLoop(long x) {
        for (int i = 0; i < 20000; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    static long outer(long x) {
        return hotLoop(x) + 1;
    }

    public static void main(String[] arguments) {
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long until = clock.getCurrentThreadCpuTime() + 1_000_000_000L;
        long x = 1;
        while (clock.getCurrentThreadCpuTime() < until) {
            x = outer(x);
        }
        System.out.println(x);
    }
}
