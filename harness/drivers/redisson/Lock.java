// Redisson's locks, through the blocking API. Replace connect and acquire to test your own code.

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.redisson.Redisson;
import org.redisson.api.LockOptions;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.BaseConfig;
import org.redisson.config.BaseMasterSlaveServersConfig;
import org.redisson.config.Config;
import org.redisson.config.SingleServerConfig;
import org.redisson.misc.RedisURI;

public final class Lock implements Protocol.Locks {
  private static final List<String> CAN = List.of("watchdog", "cancel", "reentry");
  private static final List<String> CAN_FENCED = List.of("watchdog", "cancel", "reentry", "tokens");

  public static void main(String[] arguments) throws Exception {
    Protocol.serve(
        Map.of(
            "driver", "redisson",
            "version", Redisson.class.getPackage().getImplementationVersion(),
            "can", CAN_FENCED,
            "topologies", List.of("single", "replicated", "sentinel", "cluster"),
            "options",
                List.of(
                    "kind", "retry_delay", "fair_wait", "unlock_on_cancel", "timeout", "pool_size",
                    "netty_threads", "check_replicas")),
        Lock::new);
  }

  private final Function<String, RLock> named;
  private final boolean fenced;
  private final boolean unlocksOnCancel;
  private final Long waitMs;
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
    waitMs = settings.waitNs() == null ? null : settings.waitNs() / 1_000_000;
    // Any lease turns the watchdog off.
    leaseMs = settings.expiry().equals("watchdog") ? -1 : settings.ttlMs();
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
          String dialled = server.addressMap().get(named.getHost() + ":" + named.getPort());
          return dialled == null ? named : new RedisURI(scheme + dialled);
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
    return fenced ? CAN_FENCED : CAN;
  }

  @Override
  public Protocol.Held acquire(String name, Runnable lost) throws Exception {
    RLock lock = named.apply(name);
    Long token = null;
    boolean acquired = true;
    try {
      if (lock instanceof RFencedLock fencedLock) {
        token =
            waitMs == null
                ? fencedLock.lockAndGetToken(leaseMs, MILLISECONDS)
                : fencedLock.tryLockAndGetToken(waitMs, leaseMs, MILLISECONDS);
        acquired = token != null;
      } else if (waitMs == null) {
        lock.lockInterruptibly(leaseMs, MILLISECONDS);
      } else {
        acquired = lock.tryLock(waitMs, leaseMs, MILLISECONDS);
      }
    } catch (Exception error) {
      if (unlocksOnCancel && (Thread.interrupted() || error instanceof InterruptedException)) {
        unlock(lock);
      }
      throw error;
    }
    return acquired ? new Protocol.Held(() -> unlock(lock), token) : null;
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
