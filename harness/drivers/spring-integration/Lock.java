// Spring Integration's RedisLockRegistry on Lettuce. Replace connect and acquire to test your own
// code.

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.lettuce.core.internal.HostAndPort;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.MappingSocketAddressResolver;
import java.time.Duration;
import java.util.ArrayList;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.function.LongConsumer;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisPassword;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

public final class Lock implements Protocol.Locks {
  private static final String REGISTRY_KEY = "locks";
  private static final int PROBE_TRIES = 5;

  public static void main(String[] arguments) throws Exception {
    Protocol.serve(
        Map.of(
            "driver", "spring-integration",
            "version", RedisLockRegistry.class.getPackage().getImplementationVersion(),
            "can", List.of("watchdog", "cancel", "reentry", "loss_notice"),
            "topologies", List.of("single", "replicated", "sentinel", "cluster"),
            "options", List.of("kind", "retry_delay", "timeout", "renew_lock"),
            "key_prefix", REGISTRY_KEY + ":"),
        Lock::new);
  }

  private final ExecutorService renewers = Executors.newCachedThreadPool();
  private final ScheduledThreadPoolExecutor warnings = new ScheduledThreadPoolExecutor(1);
  private final RedisLockRegistry registry;
  private final boolean callsRenewLock;
  private final boolean hasWatchdog;
  private final Long waitMs;
  private final long ttlNs;

  private Lock(Protocol.Setup setup) {
    Protocol.Settings settings = setup.lock();
    RedisLockType type =
        switch (settings.text("kind").orElse("spin")) {
          case "spin" -> RedisLockType.SPIN_LOCK;
          case "pub_sub" -> RedisLockType.PUB_SUB_LOCK;
          default -> throw new Protocol.BadInput("kind must be spin or pub_sub");
        };
    callsRenewLock = settings.flag("renew_lock").orElse(false);
    hasWatchdog = settings.expiry().equals("watchdog");
    waitMs = settings.waitNs() == null ? null : settings.waitNs() / 1_000_000;
    ttlNs = MILLISECONDS.toNanos(settings.ttlMs());
    warnings.setRemoveOnCancelPolicy(true);

    LettuceConnectionFactory connections = connect(setup.redis(), settings);
    registry = new RedisLockRegistry(connections, REGISTRY_KEY, settings.ttlMs());
    registry.setRedisLockType(type);
    settings
        .milliseconds("retry_delay")
        .ifPresent(ms -> registry.setIdleBetweenTries(Duration.ofMillis(ms)));
    probe(setup.prefix());
    if (hasWatchdog && !callsRenewLock) {
      ThreadPoolTaskScheduler scheduler = new ThreadPoolTaskScheduler();
      scheduler.initialize();
      registry.setRenewalTaskScheduler(scheduler);
    }
  }

  private static LettuceConnectionFactory connect(
      Protocol.Server server, Protocol.Settings settings) {
    HostAndPort first = HostAndPort.parse(server.addresses().get(0));
    RedisConfiguration servers =
        switch (server.topology()) {
          case "cluster" -> new RedisClusterConfiguration(server.addresses());
          case "sentinel" ->
              new RedisSentinelConfiguration(server.primaryName(), Set.copyOf(server.addresses()));
          default -> new RedisStandaloneConfiguration(first.getHostText(), first.getPort());
        };
    if (servers instanceof RedisConfiguration.WithAuthentication login) {
      login.setUsername(server.username());
      login.setPassword(RedisPassword.of(server.password()));
    }
    if (servers instanceof RedisConfiguration.WithDatabaseIndex databases) {
      databases.setDatabase(server.database());
    }

    MappingSocketAddressResolver remap =
        MappingSocketAddressResolver.create(
            (HostAndPort named) -> {
              String dialed = server.addressMap().get(named.toString());
              return dialed == null ? named : HostAndPort.parse(dialed);
            });
    LettuceClientConfiguration.LettuceClientConfigurationBuilder client =
        LettuceClientConfiguration.builder()
            .clientResources(ClientResources.builder().socketAddressResolver(remap).build());
    settings.milliseconds("timeout").ifPresent(ms -> client.commandTimeout(Duration.ofMillis(ms)));
    if (server.tls()) {
      client.useSsl();
    }
    LettuceConnectionFactory connections = new LettuceConnectionFactory(servers, client.build());
    connections.afterPropertiesSet();
    return connections;
  }

  /**
   * The registry renews with SET IFEQ and releases with DELEX until a server rejects one, and with
   * scripts from then on. The harness aims faults at the commands of the first cycle that it sees,
   * so the choice must be made before that.
   */
  private void probe(String prefix) {
    for (int tries = 1; ; tries++) {
      String name = prefix + "probe-" + UUID.randomUUID();
      var lock = registry.obtain(name);
      try {
        lock.lock();
        try {
          registry.renewLock(name);
        } finally {
          lock.unlock();
        }
        return;
      } catch (DataAccessException | ConcurrentModificationException error) {
        // A JVM's first commands can outlast a short timeout, or a short ttl.
        if (tries == PROBE_TRIES) {
          throw error;
        }
      }
    }
  }

  @Override
  public List<String> can() {
    List<String> can = new ArrayList<>(List.of("watchdog", "cancel", "reentry"));
    if (callsRenewLock) {
      can.add("loss_notice");
    }
    return can;
  }

  @Override
  public Protocol.Held acquire(String name, Runnable lost, LongConsumer renewed) throws Exception {
    var lock = registry.obtain(name);
    if (waitMs == null) {
      lock.lockInterruptibly();
    } else if (!lock.tryLock(waitMs, MILLISECONDS)) {
      return null;
    }
    CountDownLatch over = new CountDownLatch(1);
    if (hasWatchdog && callsRenewLock) {
      long end = System.nanoTime() + ttlNs;
      renewers.execute(() -> renew(name, end, over, lost, renewed));
    }
    return new Protocol.Held(
        () -> {
          over.countDown();
          try {
            lock.unlock();
            return true;
          } catch (ConcurrentModificationException expired) {
            return false;
          }
        },
        null);
  }

  /** The registry's scheduler discards what a renewal finds. `renewLock` tells its caller. */
  private void renew(
      String name, long end, CountDownLatch over, Runnable lost, LongConsumer renewed) {
    Future<?> warning = warnBefore(end, lost);
    try {
      for (long pause = ttlNs / 3; !over.await(pause, NANOSECONDS); ) {
        long sent = System.nanoTime();
        try {
          registry.renewLock(name);
        } catch (DataAccessException error) {
          System.err.println("renewal failed: " + error);
          pause = ttlNs / 20;
          continue;
        }
        warning.cancel(false);
        if (over.getCount() > 0) {
          renewed.accept(end - System.nanoTime());
        }
        end = sent + ttlNs;
        warning = warnBefore(end, lost);
        pause = ttlNs / 3;
      }
    } catch (IllegalStateException | InterruptedException unrenewed) {
      lost.run();
    } finally {
      warning.cancel(false);
    }
  }

  /** The work gets a tenth of the ttl in which to stop, even while a renewal hangs. */
  private Future<?> warnBefore(long end, Runnable lost) {
    return warnings.schedule(lost, end - ttlNs / 10 - System.nanoTime(), NANOSECONDS);
  }
}
