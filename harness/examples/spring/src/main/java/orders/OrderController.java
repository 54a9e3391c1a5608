package orders;

import org.redisson.api.RedissonClient;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
class OrderController {
  private final Orders orders;
  private final Shipping shipping;
  private final Fulfilment fulfilment;
  private final RedissonClient redisson;
  private final Version version;

  OrderController(
      Orders orders,
      Shipping shipping,
      Fulfilment fulfilment,
      RedissonClient redisson,
      @Value("${orders.version}") Version version) {
    this.orders = orders;
    this.shipping = shipping;
    this.fulfilment = fulfilment;
    this.redisson = redisson;
    this.version = version;
  }

  /** Reaches the database and Redis, so that the first order waits for no connection. */
  @GetMapping("/health")
  String health() {
    orders.exists(0);
    redisson.getBucket("health").isExists();
    return "up";
  }

  @PostMapping("/orders/{orderId}/ship")
  String ship(@PathVariable long orderId) throws InterruptedException {
    if (!orders.exists(orderId)) {
      throw new ResponseStatusException(HttpStatus.NOT_FOUND);
    }
    boolean shipped =
        version == Version.LATE_COMMIT
            ? fulfilment.shipAndEmail(orderId)
            : shipping.shipOrder(orderId);
    return shipped ? "shipped" : "already shipped";
  }
}
