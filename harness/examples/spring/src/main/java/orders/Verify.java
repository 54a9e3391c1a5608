package orders;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;

/** Exits 0 if no order was shipped twice, 1 if one was, and 2 if it cannot tell. */
final class Verify {
  private Verify() {}

  public static void main(String[] arguments) throws IOException, SQLException {
    System.exit(verify(Path.of(arguments[0])));
  }

  private static int verify(Path folder) throws IOException, SQLException {
    int shipped = 0;
    int repeated = 0;
    try (var db = Database.connect(folder);
        var statement = db.createStatement();
        var rows =
            statement.executeQuery("SELECT order_id, count(*) FROM shipments GROUP BY order_id")) {
      while (rows.next()) {
        shipped++;
        if (rows.getLong(2) > 1) {
          repeated++;
          System.out.printf("order %d was shipped %d times%n", rows.getLong(1), rows.getLong(2));
        }
      }
    }
    if (shipped == 0) {
      System.out.println("no order was shipped");
      return 2;
    }
    if (repeated > 0) {
      return 1;
    }
    System.out.println(shipped + " orders were shipped, each once");
    return 0;
  }
}
