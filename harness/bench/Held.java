// Takes locks under Redisson's watchdog, says so, and holds them until its input ends.
// Arguments: the server's URL, the number of locks, the ttl in milliseconds.

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

public final class Held {
  private static final int IN_FLIGHT = 500;

  public static void main(String[] arguments) throws Exception {
    Config config = new Config();
    config.setLockWatchdogTimeout(Long.parseLong(arguments[2]));
    config.useSingleServer().setAddress(arguments[0]);
    RedissonClient client = Redisson.create(config);
    int count = Integer.parseInt(arguments[1]);
    for (int first = 0; first < count; first += IN_FLIGHT) {
      List<CompletableFuture<Void>> grants = new ArrayList<>();
      for (int number = first; number < Math.min(count, first + IN_FLIGHT); number++) {
        grants.add(client.getLock("held:" + number).lockAsync().toCompletableFuture());
      }
      grants.forEach(CompletableFuture::join);
    }
    System.out.println("held");
    System.in.readAllBytes();
    System.exit(0);
  }
}
