package orders;

import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Repository;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

@Repository
class Orders {
  private final JdbcTemplate jdbc;

  Orders(JdbcTemplate jdbc) {
    this.jdbc = jdbc;
  }

  @Transactional(readOnly = true)
  boolean exists(long orderId) {
    return count("SELECT count(*) FROM orders WHERE id = ?", orderId) > 0;
  }

  boolean isShipped(long orderId) {
    return count("SELECT count(*) FROM shipments WHERE order_id = ?", orderId) > 0;
  }

  void addShipment(long orderId) {
    jdbc.update("INSERT INTO shipments (order_id) VALUES (?)", orderId);
  }

  boolean addShipmentOnce(long orderId) {
    try {
      String insert = "INSERT INTO shipments (order_id, idempotency_key) VALUES (?, ?)";
      jdbc.update(insert, orderId, "ship-" + orderId);
      return true;
    } catch (DuplicateKeyException done) {
      return false;
    }
  }

  /** Shuts out earlier holders. It commits at once, so that a paused holder blocks nobody. */
  @Transactional(propagation = Propagation.REQUIRES_NEW)
  void claim(long orderId, long token) {
    jdbc.update("UPDATE orders SET fence = greatest(fence, ?) WHERE id = ?", token, orderId);
  }

  /** Locks the row, so that the answer stands until the transaction commits. */
  boolean isClaimedBy(long orderId, long token) {
    String select = "SELECT fence FROM orders WHERE id = ? FOR UPDATE";
    return jdbc.queryForObject(select, Long.class, orderId) == token;
  }

  private long count(String select, long orderId) {
    return jdbc.queryForObject(select, Long.class, orderId);
  }
}
