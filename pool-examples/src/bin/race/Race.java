import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.*;

/**
 * One workload of the race on the JDK's pools. Arguments: workload, tasks, producers, workers, bound
 * and rounds. Prints the median nanoseconds per task of ThreadPoolExecutor, then of ForkJoinPool.
 */
public class Race {
    /** Long enough for the JIT to settle. */
    static final long WARM_UP_NANOS = 2_000_000_000L;

    public static void main(String[] args) throws Exception {
        String workload = args[0];
        int[] numbers = Arrays.stream(args).skip(1).mapToInt(Integer::parseInt).toArray();
        int tasks = numbers[0], producers = numbers[1], workers = numbers[2];
        int bound = numbers[3], rounds = numbers[4];

        List<ExecutorService> pools = workload.equals("bounded")
                ? List.of(blockingPool(workers, bound))
                : List.of(Executors.newFixedThreadPool(workers), new ForkJoinPool(workers));
        for (ExecutorService pool : pools) {
            for (long began = System.nanoTime(); System.nanoTime() - began < WARM_UP_NANOS; ) {
                run(workload, pool, tasks, producers);
            }
            long[] times = new long[rounds];
            for (int round = 0; round < rounds; round++) {
                long began = System.nanoTime();
                run(workload, pool, tasks, producers);
                times[round] = System.nanoTime() - began;
            }
            Arrays.sort(times);
            System.out.println((double) times[rounds / 2] / tasks);
            pool.shutdown();
        }
    }

    /** The JDK has no blocking policy; this is the usual substitute. */
    static ExecutorService blockingPool(int workers, int bound) {
        RejectedExecutionHandler waitForRoom = (task, pool) -> {
            try {
                pool.getQueue().put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        };
        BlockingQueue<Runnable> queue = new ArrayBlockingQueue<>(bound);
        return new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue, waitForRoom);
    }

    static void run(String workload, ExecutorService pool, int tasks, int producers) throws Exception {
        switch (workload) {
            case "results" -> {
                List<Future<Integer>> futures = new ArrayList<>(tasks);
                for (int n = 0; n < tasks; n++) futures.add(echo(pool, n));
                for (int n = 0; n < tasks; n++) expect(futures.get(n), n);
            }
            case "round-trip" -> {
                for (int n = 0; n < tasks; n++) expect(echo(pool, n), n);
            }
            case "nested" -> {
                CountDownLatch latch = new CountDownLatch(tasks);
                spawnTree(pool, tasks, latch);
                latch.await();
            }
            default -> flood(pool, tasks, producers);
        }
    }

    static Future<Integer> echo(ExecutorService pool, int n) {
        return pool.submit(() -> n);
    }

    static void expect(Future<Integer> future, int n) throws Exception {
        if (future.get() != n) throw new AssertionError("wrong result for task " + n);
    }

    static void spawnTree(ExecutorService pool, int size, CountDownLatch latch) {
        pool.execute(() -> {
            if (size > 1) {
                spawnTree(pool, size / 2, latch);
                spawnTree(pool, size / 2, latch);
            }
            latch.countDown();
        });
    }

    static void flood(ExecutorService pool, int tasks, int producers) throws Exception {
        CountDownLatch latch = new CountDownLatch(tasks / producers * producers);
        Runnable produce = () -> {
            for (int n = 0; n < tasks / producers; n++) pool.execute(latch::countDown);
        };
        for (int other = 1; other < producers; other++) new Thread(produce).start();
        produce.run();
        latch.await();
    }
}
