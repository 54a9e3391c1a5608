package orders;

import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** The mistake of `late-commit`: `shipOrder` joins this transaction, which outlasts its lock. */
@Service
class Fulfilment {
  private final Shipping shipping;

  Fulfilment(Shipping shipping) {
    this.shipping = shipping;
  }

  @Transactional
  boolean shipAndEmail(long orderId) throws InterruptedException {
    boolean shipped = shipping.shipOrder(orderId);
    if (shipped) {
      emailCustomer();
    }
    return shipped;
  }

  /** Stands for a call to another service. */
  private static void emailCustomer() throws InterruptedException {
    Thread.sleep(500);
  }
}
