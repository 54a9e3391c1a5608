// Instances of a service that each schedule the same job, under ShedLock with its defaults.
//
// Usage: Jobs HOST:PORT within-lease|outlived-lease|alone. Prints what it did as JSON.

import com.google.gson.Gson;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockingTaskExecutor;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

public final class Jobs {
  private static final String JOB = "report";
  private static final Duration LONG_LEASE = Duration.ofSeconds(30);
  private static final Duration SHORT_LEASE = Duration.ofMillis(600);
  private static final long TICK_MS = 50;

  private static final AtomicInteger GRANTED = new AtomicInteger();
  private static final AtomicInteger REFUSED = new AtomicInteger();
  private static final AtomicInteger OUTLIVED = new AtomicInteger();
  private static final AtomicInteger OVERLAPS = new AtomicInteger();
  private static final AtomicInteger RUNNING = new AtomicInteger();

  private interface Work {
    void run() throws InterruptedException;
  }

  /** One instance of the service, with its own connection. */
  private static final class Instance {
    private final LettuceConnectionFactory connections;
    private final LockingTaskExecutor executor;

    Instance(URI server) {
      connections = new LettuceConnectionFactory(server.getHost(), server.getPort());
      connections.afterPropertiesSet();
      connections.getConnection().ping(); // Otherwise the first lease is spent on connecting.
      executor = new DefaultLockingTaskExecutor(new RedisLockProvider(connections));
    }

    /** Returns whether the job ran. ShedLock skips one whose lock is taken. */
    boolean tick(Duration lockAtMostFor, Work work) {
      LockConfiguration lock =
          new LockConfiguration(Instant.now(), JOB, lockAtMostFor, Duration.ZERO);
      LockingTaskExecutor.TaskWithResult<Void> job =
          () -> {
            OVERLAPS.addAndGet(RUNNING.getAndIncrement() > 0 ? 1 : 0);
            work.run();
            OUTLIVED.addAndGet(Instant.now().isAfter(lock.getLockAtMostUntil()) ? 1 : 0);
            RUNNING.decrementAndGet();
            return null;
          };
      try {
        boolean ran = executor.executeWithLock(job, lock).wasExecuted();
        (ran ? GRANTED : REFUSED).incrementAndGet();
        return ran;
      } catch (Throwable error) {
        throw new IllegalStateException("the job failed", error);
      }
    }

    Void tickFor(Duration time) throws InterruptedException {
      for (Instant end = Instant.now().plus(time); Instant.now().isBefore(end); ) {
        tick(LONG_LEASE, () -> Thread.sleep(2 * TICK_MS));
        Thread.sleep(TICK_MS);
      }
      return null;
    }
  }

  /**
   * The first job runs until the second has its lock. Its release then deletes the second's key,
   * and so a third job starts while the second still runs, well within its lease.
   */
  private static List<Callable<Void>> outliveLease(Instance first, Instance second) {
    CountDownLatch firstStarted = new CountDownLatch(1);
    CountDownLatch secondStarted = new CountDownLatch(1);
    CountDownLatch thirdTried = new CountDownLatch(1);
    return List.of(
        () -> {
          first.tick(SHORT_LEASE, () -> signalAndAwait(firstStarted, secondStarted));
          first.tick(LONG_LEASE, () -> Thread.sleep(SHORT_LEASE.toMillis()));
          thirdTried.countDown();
          return null;
        },
        () -> {
          firstStarted.await();
          while (!second.tick(LONG_LEASE, () -> signalAndAwait(secondStarted, thirdTried))) {
            Thread.sleep(TICK_MS);
          }
          return null;
        });
  }

  private static void signalAndAwait(CountDownLatch started, CountDownLatch awaited)
      throws InterruptedException {
    started.countDown();
    awaited.await();
    Thread.sleep(4 * TICK_MS);
  }

  public static void main(String[] arguments) throws Exception {
    URI server = URI.create("redis://" + arguments[0]);
    Instance first = new Instance(server);
    Instance second = new Instance(server);
    Duration time = Duration.ofSeconds(2);
    List<Callable<Void>> schedules =
        switch (arguments[1]) {
          case "within-lease" -> List.of(() -> first.tickFor(time), () -> second.tickFor(time));
          case "outlived-lease" -> outliveLease(first, second);
          case "alone" -> List.of(() -> first.tickFor(time));
          default -> throw new IllegalArgumentException("no such run: " + arguments[1]);
        };
    ExecutorService threads = Executors.newCachedThreadPool();
    try {
      for (Future<Void> schedule : threads.invokeAll(schedules)) {
        schedule.get();
      }
    } finally {
      threads.shutdownNow();
      first.connections.destroy();
      second.connections.destroy();
    }
    Map<String, Object> account =
        Map.of(
            "keys", List.of("job-lock:default:" + JOB),
            "granted", GRANTED.get(),
            "refused", REFUSED.get(),
            "outlived", OUTLIVED.get(),
            "overlaps", OVERLAPS.get(),
            "held_past_ttl", OUTLIVED.get());
    System.out.println(new Gson().toJson(account));
  }
}
