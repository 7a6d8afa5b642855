// Records what a real ThreadPoolExecutor does in seeded scenarios, for main.rs to replay.
// With JDK 17 or later, from this folder:
//
//     java Recorder.java > recording.txt
//
// Every run writes the same scenarios. After changing them, update the counts in main.rs.

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

public class Recorder {
    static final int SCENARIOS = 128;
    static final int RANDOM_STEPS = 32;

    static final String LEGEND = """
        # Written by Recorder.java on JDK %d. One scenario a line: a pool, then its steps, split by |.
        # Pool: seed, queue, capacity, policy, core size, maximum size, keep-alive.
        # Step: action, outcome, then once nothing moves: running tasks (. for none), pool size,
        #   largest pool size, queue length, completed count, state (Running, Shut down, Terminated).
        # Actions: +a submit task a, -a let it return, !a let it throw, =core,max resize, prestart,
        #   shutdown, now (shutdownNow).
        """;

    public static void main(String[] arguments) {
        System.out.print(LEGEND.formatted(Runtime.version().feature()));
        for (int seed = 0; seed < SCENARIOS; seed++) {
            System.out.print(new Scenario(seed).play() + "\n");
        }
    }
}

/** Chooses the steps, and writes down what came of each. */
class Scenario {
    private static final String TASK_NAMES = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

    private final StringJoiner line = new StringJoiner("|");
    private final SplittableRandom random;
    private final boolean unbounded;
    private final GatedPool pool;
    private int submitted;

    /** The seed's low bits go through every mix of queue, policy and keep-alive. */
    Scenario(int seed) {
        random = new SplittableRandom(seed);
        String queue = List.of("array", "linked", "unbounded", "handoff").get(seed % 4);
        String policy = List.of("abort", "caller-runs", "discard", "discard-oldest").get(seed / 4 % 4);
        // These are the two keep-alives under which no outcome depends on timing.
        String keepAlive = List.of("forever", "zero").get(seed / 16 % 2);
        int capacity = seed % 4 < 2 ? random.nextInt(1, 4) : 0;
        int core = random.nextInt(4);
        int max = someMax(core);

        unbounded = queue.equals("unbounded");
        pool = new GatedPool(queue, capacity, policy, core, max, keepAlive);
        line.add("%d %s %d %s %d %d %s".formatted(seed, queue, capacity, policy, core, max, keepAlive));
    }

    String play() {
        int endingBegins = random.nextInt(Recorder.RANDOM_STEPS * 5 / 8, Recorder.RANDOM_STEPS);
        for (int step = 0; step < Recorder.RANDOM_STEPS; step++) {
            if (step == endingBegins || step > endingBegins && random.nextInt(8) == 0) {
                end();
            } else {
                work();
            }
        }
        while (!pool.running.isEmpty()) {
            release();
        }
        return line.toString();
    }

    private void work() {
        int roll = random.nextInt(100);
        if (roll < 5) {
            record("prestart", String.valueOf(pool.executor.prestartAllCoreThreads()));
        } else if (roll < 7) {
            resizeBadly();
        } else if (roll < 19) {
            resize();
        } else if (roll < 45 && !pool.running.isEmpty()) {
            release();
        } else {
            char task = TASK_NAMES.charAt(submitted++);
            record("+" + task, pool.submit(task));
        }
    }

    private void end() {
        if (random.nextInt(3) == 0) {
            record("now", "returned:" + GatedPool.names(pool.executor.shutdownNow()));
        } else {
            pool.executor.shutdown();
            record("shutdown", "ok");
        }
    }

    private void release() {
        char task = List.copyOf(pool.running.keySet()).get(random.nextInt(pool.running.size()));
        boolean throwing = random.nextInt(6) == 0;
        record((throwing ? "!" : "-") + task, pool.release(task, throwing));
    }

    private void resize() {
        int core = random.nextInt(5);
        int max = someMax(core);
        // The only steering. Our pool refuses a maximum that an unbounded queue hides, and the replay
        // goes on with the reachable one. That would dismiss surplus workers which Java keeps.
        int reachable = Math.max(core, 1);
        if (unbounded && pool.executor.getPoolSize() > reachable) {
            max = reachable;
        }
        resizeTo(core, max);
    }

    /** Changes one size only, so that Java's two setters cannot succeed by half. */
    private void resizeBadly() {
        int core = pool.executor.getCorePoolSize();
        int max = pool.executor.getMaximumPoolSize();
        if (random.nextBoolean()) {
            resizeTo(max + 1, max);
        } else {
            resizeTo(core, Math.max(core - 1, 0));
        }
    }

    private void resizeTo(int core, int max) {
        record("=" + core + "," + max, pool.resize(core, max));
    }

    private int someMax(int core) {
        return Math.max(1, core + random.nextInt(3));
    }

    private void record(String action, String outcome) {
        line.add(action + " " + outcome + " " + pool.observe());
    }
}

/** A ThreadPoolExecutor whose tasks each run until they are released. */
class GatedPool {
    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(60);

    final ThreadPoolExecutor executor;
    final SortedMap<Character, GatedTask> running = new ConcurrentSkipListMap<>();
    private final List<Thread> workers = new CopyOnWriteArrayList<>();
    private final Thread caller = Thread.currentThread();
    private boolean policyCalled;

    GatedPool(String queue, int capacity, String policy, int core, int max, String keepAlive) {
        BlockingQueue<Runnable> tasks = switch (queue) {
            case "array" -> new ArrayBlockingQueue<>(capacity);
            case "linked" -> new LinkedBlockingQueue<>(capacity);
            case "unbounded" -> new LinkedBlockingQueue<>();
            default -> new SynchronousQueue<>();
        };
        RejectedExecutionHandler handler = switch (policy) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
            default -> new ThreadPoolExecutor.DiscardOldestPolicy();
        };
        RejectedExecutionHandler watched = (task, pool) -> {
            policyCalled = true;
            handler.rejectedExecution(task, pool);
        };
        long days = keepAlive.equals("zero") ? 0 : 365;
        executor = new ThreadPoolExecutor(core, max, days, TimeUnit.DAYS, tasks, this::newWorker, watched);
    }

    String submit(char name) {
        var task = new GatedTask(name);
        var queue = executor.getQueue();
        var victims = new ArrayList<>(queue);
        policyCalled = false;
        try {
            executor.execute(task);
        } catch (RejectedExecutionException rejected) {
            return "rejected";
        } catch (StackOverflowError overflow) {
            return "overflow";
        }
        if (!policyCalled) {
            await(() -> queue.contains(task) || running.containsKey(name));
            return "ok";
        }
        victims.removeAll(queue);
        return task.ranInCaller ? "caller" : queue.contains(task) ? "evicted:" + names(victims) : "dropped";
    }

    String release(char name, boolean throwing) {
        var task = running.get(name);
        task.throwing = throwing;
        task.gate.release();
        await(() -> !running.containsKey(name));
        return throwing ? "threw" : task.interrupted ? "stopped" : "ok";
    }

    String resize(int core, int max) {
        try {
            if (max >= executor.getCorePoolSize()) {
                executor.setMaximumPoolSize(max);
                executor.setCorePoolSize(core);
            } else {
                executor.setCorePoolSize(core);
                executor.setMaximumPoolSize(max);
            }
            return "ok";
        } catch (IllegalArgumentException refused) {
            return "refused";
        }
    }

    String observe() {
        await(this::isQuiescent);
        return "%s %d %d %d %d %s".formatted(
            names(running.values()),
            executor.getPoolSize(),
            executor.getLargestPoolSize(),
            executor.getQueue().size(),
            executor.getCompletedTaskCount(),
            executor.isTerminated() ? "T" : executor.isShutdown() ? "S" : "R");
    }

    static String names(Collection<? extends Runnable> tasks) {
        return tasks.isEmpty() ? "." : tasks.stream().map(String::valueOf).collect(Collectors.joining());
    }

    /**
     * Two equal looks mean that every worker was parked or dead for the whole time between them. A
     * worker that has been signalled may still look parked, but then its task is still in the queue.
     */
    private boolean isQuiescent() {
        var first = parkCounts();
        long alive = workers.stream().filter(Thread::isAlive).count();
        boolean noneHasWork = executor.getQueue().isEmpty() || alive == running.size();
        return first != null && noneHasWork && first.equals(parkCounts());
    }

    /** How often each worker has parked (-1 if it is dead), or null if one is on the move. */
    private List<Long> parkCounts() {
        var counts = new ArrayList<Long>();
        for (Thread worker : workers) {
            if (worker.getState() == Thread.State.TERMINATED) {
                counts.add(-1L);
                continue;
            }
            if (worker.isInterrupted()) {
                return null;
            }
            ThreadInfo info = ManagementFactory.getThreadMXBean().getThreadInfo(worker.getId());
            if (info == null || !isParkedForWork(info)) {
                return null;
            }
            counts.add(info.getWaitedCount());
        }
        return counts;
    }

    /** At its gate or for the queue's next task, as opposed to waiting its turn at a lock. */
    private static boolean isParkedForWork(ThreadInfo info) {
        var state = info.getThreadState();
        boolean parked = state == Thread.State.WAITING || state == Thread.State.TIMED_WAITING;
        return parked && !String.valueOf(info.getLockName()).contains("ReentrantLock");
    }

    private static void await(BooleanSupplier condition) {
        long began = System.nanoTime();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - began > PATIENCE) {
                throw new IllegalStateException("the pool never came to rest");
            }
            LockSupport.parkNanos(100_000);
        }
    }

    private Thread newWorker(Runnable run) {
        var worker = new Thread(run);
        worker.setDaemon(true);
        worker.setUncaughtExceptionHandler((thread, thrownOnRequest) -> {});
        workers.add(worker);
        return worker;
    }

    class GatedTask implements Runnable {
        final char name;
        final Semaphore gate = new Semaphore(0);
        volatile boolean ranInCaller, throwing, interrupted;

        GatedTask(char name) {
            this.name = name;
        }

        @Override
        public void run() {
            if (Thread.currentThread() == caller) {
                ranInCaller = true;
                return;
            }
            running.put(name, this);
            gate.acquireUninterruptibly();
            interrupted = Thread.interrupted();
            running.remove(name);
            if (throwing) {
                throw new IllegalStateException("thrown on request");
            }
        }

        @Override
        public String toString() {
            return String.valueOf(name);
        }
    }
}
