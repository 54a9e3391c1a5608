package orders;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.server.ResponseStatusException;

@Service
class Shipping {
  private final Orders orders;
  private final Version version;

  Shipping(Orders orders, @Value("${orders.version}") Version version) {
    this.orders = orders;
    this.version = version;
  }

  /** Returns false if the order had been shipped before. */
  @DistributedLock(key = "'order:' + #orderId")
  @Transactional
  boolean shipOrder(long orderId) throws InterruptedException {
    if (version == Version.FENCED) {
      // Before the check, or an earlier holder could write in between.
      orders.claim(orderId, LockAspect.token());
    }
    if (version != Version.NO_CHECK && orders.isShipped(orderId)) {
      return false;
    }
    askCarrierForRates();

    if (version == Version.IDEMPOTENT) {
      return orders.addShipmentOnce(orderId);
    }
    if (version == Version.FENCED && !orders.isClaimedBy(orderId, LockAspect.token())) {
      throw new ResponseStatusException(HttpStatus.CONFLICT, "a later holder has the order");
    }
    orders.addShipment(orderId);
    return true;
  }

  /** Stands for a call to another service. */
  private static void askCarrierForRates() throws InterruptedException {
    Thread.sleep(500);
  }
}
