// Redisson's locks. Replace connect and acquire to test your own code.

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.redisson.Redisson;
import org.redisson.api.LockOptions;
import org.redisson.api.RFencedLock;
import org.redisson.api.RFuture;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.BaseConfig;
import org.redisson.config.BaseMasterSlaveServersConfig;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;
import org.redisson.config.SingleServerConfig;
import org.redisson.misc.RedisURI;

public final class Lock implements Protocol.Locks {
  /** How long a try that is under way at the end of a wait may go on, with `async`. */
  private static final long LAST_TRY_MS = 150;

  public static void main(String[] arguments) throws Exception {
    Protocol.serve(
        Map.of(
            "driver", "redisson",
            "version", Redisson.class.getPackage().getImplementationVersion(),
            "can", List.of("watchdog", "cancel", "reentry", "tokens", "loss_notice"),
            "topologies", List.of("single", "replicated", "sentinel", "cluster"),
            "options",
                List.of(
                    "kind", "retry_delay", "fair_wait", "unlock_on_cancel", "timeout", "pool_size",
                    "netty_threads", "check_replicas", "async", "loss_check", "lock_and_get_token")),
        Lock::new);
  }

  private final Function<String, RLock> named;
  private final boolean fenced;
  private final boolean unlocksOnCancel;
  private final boolean isAsync;
  private final boolean checksForLoss;
  private final boolean callsLockAndGetToken;
  private final Long waitMs;
  private final long ttlMs;
  private final long leaseMs;

  private Lock(Protocol.Setup setup) throws Exception {
    Protocol.Settings settings = setup.lock();
    String kind = settings.text("kind").orElse("plain");
    Optional<Long> delay = settings.milliseconds("retry_delay");
    LockOptions.BackOff backOff =
        delay.isPresent()
            ? new LockOptions.ConstantBackOff().delay(delay.get())
            : LockOptions.defaults();
    RedissonClient client = connect(setup.redis(), settings);
    named =
        switch (kind) {
          case "plain" -> client::getLock;
          case "fenced" -> client::getFencedLock;
          case "fair" -> client::getFairLock;
          case "spin" -> name -> client.getSpinLock(name, backOff);
          default -> throw new Protocol.BadInput("kind must be plain, fenced, fair or spin");
        };
    fenced = kind.equals("fenced");
    unlocksOnCancel = settings.flag("unlock_on_cancel").orElse(false);
    isAsync = settings.flag("async").orElse(false);
    checksForLoss = settings.flag("loss_check").orElse(false);
    callsLockAndGetToken = settings.flag("lock_and_get_token").orElse(false);
    ttlMs = settings.ttlMs();
    waitMs = settings.waitNs() == null ? null : settings.waitNs() / 1_000_000;
    // Any lease turns the watchdog off.
    leaseMs = settings.expiry().equals("watchdog") ? -1 : ttlMs;
  }

  // Credentials are set where both 3.x and 4.x take them, so that either can be tested.
  @SuppressWarnings("deprecation")
  private static RedissonClient connect(Protocol.Server server, Protocol.Settings settings)
      throws Exception {
    // By name, because older releases lack the setters of some.
    Map<String, Object> tuning = new HashMap<>();
    settings.milliseconds("fair_wait").ifPresent(ms -> tuning.put("fairLockWaitTimeout", ms));
    settings.count("netty_threads").ifPresent(count -> tuning.put("nettyThreads", count));
    settings.flag("check_replicas").ifPresent(flag -> tuning.put("checkLockSyncedSlaves", flag));
    Config config = Config.fromYAML(tuning.toString().replace("=", ": "));
    if (settings.expiry().equals("watchdog")) {
      config.setLockWatchdogTimeout(settings.ttlMs());
    }

    String scheme = server.tls() ? "rediss://" : "redis://";
    String[] nodes = server.addresses().stream().map(scheme::concat).toArray(String[]::new);
    Function<RedisURI, RedisURI> remap =
        named -> {
          String dialed = server.addressMap().get(named.getHost() + ":" + named.getPort());
          return dialed == null ? named : new RedisURI(scheme + dialed);
        };
    BaseConfig<?> servers =
        switch (server.topology()) {
          case "cluster" -> config.useClusterServers()
              .addNodeAddress(nodes)
              .setNatMapper(remap::apply);
          case "sentinel" -> config.useSentinelServers()
              .addSentinelAddress(nodes)
              .setMasterName(server.primaryName())
              .setNatMapper(remap::apply)
              .setDatabase(server.database());
          case "replicated" -> config.useReplicatedServers()
              .addNodeAddress(nodes)
              .setDatabase(server.database());
          default -> config.useSingleServer().setAddress(nodes[0]).setDatabase(server.database());
        };
    Optional.ofNullable(server.username()).ifPresent(servers::setUsername);
    Optional.ofNullable(server.password()).ifPresent(servers::setPassword);
    settings.milliseconds("timeout").ifPresent(ms -> servers.setTimeout(Math.toIntExact(ms)));
    if (settings.flag("loss_check").orElse(false)
        && servers instanceof BaseMasterSlaveServersConfig<?> several) {
      several.setReadMode(ReadMode.MASTER); // By default a replica answers remainTimeToLive.
    }
    Integer size = settings.count("pool_size").orElse(null);
    if (size != null && servers instanceof SingleServerConfig single) {
      single.setConnectionPoolSize(size).setConnectionMinimumIdleSize(size);
    } else if (size != null && servers instanceof BaseMasterSlaveServersConfig<?> several) {
      several.setMasterConnectionPoolSize(size);
      several.setMasterConnectionMinimumIdleSize(size);
    }
    return Redisson.create(config);
  }

  @Override
  public List<String> can() {
    List<String> can = new ArrayList<>(List.of("watchdog", "cancel", "reentry"));
    if (fenced) {
      can.add("tokens");
    }
    if (checksForLoss) {
      can.add("loss_notice");
    }
    return can;
  }

  @Override
  public Protocol.Held acquire(String name, Runnable lost, LongConsumer renewed) throws Exception {
    RLock lock = named.apply(name);
    Grant grant;
    try {
      grant = isAsync ? await(takeAsync(lock)) : take(lock);
    } catch (Exception error) {
      if (unlocksOnCancel && (Thread.interrupted() || error instanceof InterruptedException)) {
        unlock(lock);
      }
      throw error;
    }
    if (!grant.acquired) {
      return null;
    }
    Runnable stopChecking = checksForLoss ? startChecking(lock, lost) : () -> {};
    return new Protocol.Held(
        () -> {
          stopChecking.run();
          return unlock(lock);
        },
        grant.token);
  }

  private record Grant(boolean acquired, Long token) {
    static Grant fenced(Long token) {
      return new Grant(token != null, token);
    }
  }

  private Grant take(RLock lock) throws InterruptedException {
    if (lock instanceof RFencedLock fencedLock) {
      // lockAndGetToken drops its lease, and turns the watchdog on. A wait of -1 has no limit.
      return Grant.fenced(
          waitMs == null && callsLockAndGetToken
              ? fencedLock.lockAndGetToken(leaseMs, MILLISECONDS)
              : fencedLock.tryLockAndGetToken(waitMs == null ? -1 : waitMs, leaseMs, MILLISECONDS));
    } else if (waitMs == null) {
      lock.lockInterruptibly(leaseMs, MILLISECONDS);
      return new Grant(true, null);
    }
    return new Grant(lock.tryLock(waitMs, leaseMs, MILLISECONDS), null);
  }

  /** Only the library's own future undoes a grant that comes after it was cancelled. */
  private record Call<T>(RFuture<T> future, Function<T, Grant> read) {}

  private Call<?> takeAsync(RLock lock) {
    if (lock instanceof RFencedLock fencedLock) {
      long wait = waitMs == null ? -1 : waitMs;
      return new Call<>(
          fencedLock.tryLockAndGetTokenAsync(wait, leaseMs, MILLISECONDS), Grant::fenced);
    } else if (waitMs == null) {
      return new Call<>(lock.lockAsync(leaseMs, MILLISECONDS), done -> new Grant(true, null));
    }
    return new Call<>(
        lock.tryLockAsync(waitMs, leaseMs, MILLISECONDS), acquired -> new Grant(acquired, null));
  }

  private <T> Grant await(Call<T> call) throws Exception {
    CompletableFuture<T> future = call.future.toCompletableFuture();
    try {
      boolean hasDeadline = waitMs != null && waitMs > 0;
      return call.read.apply(
          hasDeadline ? future.get(waitMs + LAST_TRY_MS, MILLISECONDS) : future.get());
    } catch (InterruptedException | TimeoutException abandoned) {
      if (future.cancel(false)) {
        throw abandoned;
      }
      return call.read.apply(future.join()); // The answer came first.
    }
  }

  /** Returns what stops it. Thread.threadId, which replaces getId, is not in JDK 17. */
  @SuppressWarnings("deprecation")
  private Runnable startChecking(RLock lock, Runnable lost) {
    long owner = Thread.currentThread().getId();
    long granted = System.nanoTime();
    Thread checker =
        new Thread(
            () -> {
              try {
                awaitLoss(lock, owner, granted);
                lost.run();
              } catch (InterruptedException released) {
                // The hold is over.
              }
            });
    checker.start();
    return checker::interrupt;
  }

  /**
   * The library tells nobody of a loss, but it answers when it is asked. This returns when it says
   * that the lock is gone, or a tenth of the ttl before the latest end that it has given.
   */
  private void awaitLoss(RLock lock, long owner, long granted) throws InterruptedException {
    long ttl = MILLISECONDS.toNanos(ttlMs);
    long warning = granted + ttl - ttl / 10;
    // The first question follows the first renewal, so that the proxy does not take it for one.
    for (long pause = ttl / 2; ; pause = ttl / 6) {
      NANOSECONDS.sleep(Math.min(pause, warning - System.nanoTime()));
      long sent = System.nanoTime();
      if (sent >= warning) {
        return;
      }
      try {
        long leftMs =
            lock.remainTimeToLiveAsync()
                .thenCombine(lock.isHeldByThreadAsync(owner), (left, held) -> held ? left : 0)
                .toCompletableFuture()
                .get(warning - sent, NANOSECONDS);
        warning = sent + MILLISECONDS.toNanos(leftMs) - ttl / 10;
      } catch (ExecutionException | TimeoutException error) {
        System.err.println("the loss check failed: " + error);
      }
    }
  }

  private static boolean unlock(RLock lock) {
    try {
      lock.unlock();
      return true;
    } catch (IllegalMonitorStateException notOwner) {
      return false;
    }
  }
}
