package orders;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Properties;
import java.util.UUID;
import org.h2.tools.Server;

/** The server that all instances share, in a process of its own. Its argument is its folder. */
final class Database {
  private static final String SETTINGS = "database.properties";
  private static final String URL = "spring.datasource.url";
  private static final String USER = "spring.datasource.username";
  private static final String PASSWORD = "spring.datasource.password";

  private Database() {}

  public static void main(String[] arguments) throws IOException, SQLException {
    // H2 reads this once, when it is first used.
    System.setProperty("h2.bindAddress", "127.0.0.1");
    Path folder = Path.of(arguments[0]).toAbsolutePath();
    String password = UUID.randomUUID().toString();
    String local = "jdbc:h2:" + folder.resolve("orders") + ";DB_CLOSE_DELAY=-1";
    try (var db = DriverManager.getConnection(local, "orders", password);
        var statement = db.createStatement()) {
      statement.execute("RUNSCRIPT FROM 'classpath:schema.sql'");
      statement.execute("SET DEFAULT_LOCK_TIMEOUT 30000");
    }
    Server server = Server.createTcpServer("-tcpPort", "0", "-baseDir", folder.toString()).start();

    var settings = new Properties();
    settings.setProperty(URL, "jdbc:h2:tcp://127.0.0.1:" + server.getPort() + "/orders");
    settings.setProperty(USER, "orders");
    settings.setProperty(PASSWORD, password);
    // The file appears whole, and says that the server is ready.
    Path draft = Files.createTempFile(folder, null, null);
    try (var out = Files.newOutputStream(draft)) {
      settings.store(out, null);
    }
    Files.move(draft, folder.resolve(SETTINGS), StandardCopyOption.ATOMIC_MOVE);
  }

  static Connection connect(Path folder) throws IOException, SQLException {
    var settings = new Properties();
    try (var in = Files.newInputStream(folder.resolve(SETTINGS))) {
      settings.load(in);
    }
    return DriverManager.getConnection(
        settings.getProperty(URL), settings.getProperty(USER), settings.getProperty(PASSWORD));
  }
}
