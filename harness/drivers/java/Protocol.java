// Version 1 of lockstorm's driver protocol, with a thread for each client.
//
// Nothing here knows the lock library. To test your own lock, edit Lock.java.

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.TypeAdapter;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonWriter;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

final class Protocol {
  private Protocol() {}

  /** The scenario is to blame. */
  static final class BadInput extends RuntimeException {
    private static final long serialVersionUID = 1;

    BadInput(String message) {
      super(message);
    }
  }

  interface Connect {
    Locks connect(Setup setup) throws Exception;
  }

  interface Locks {
    /** What it can do with the options that it was given. */
    List<String> can();

    /**
     * Runs on the client's own thread, which `cancel` interrupts. Returns null if the lock is busy.
     * Any thread may call `lost` when the library says that the lock is gone, and `renewed` at a
     * renewal, with the nanoseconds that the lease had left.
     */
    Held acquire(String name, Runnable lost, LongConsumer renewed) throws Exception;
  }

  /** A grant. `release` returns false if the lock was no longer this client's. */
  record Held(Callable<Boolean> release, Long token) {}

  record Server(
      String topology,
      List<String> addresses,
      Map<String, String> addressMap,
      String primaryName,
      String username,
      String password,
      int database,
      boolean tls) {}

  /** `waitNs` is null to wait as long as it takes, and 0 for one attempt. */
  record Settings(
      Long waitNs, String expiry, long ttlMs, String onLoss, Map<String, Object> options) {
    Optional<Long> milliseconds(String option) {
      return whole(option, "a duration in whole milliseconds, such as \"10ms\"");
    }

    Optional<Integer> count(String option) {
      return whole(option, "a whole number from 1 up").map(Math::toIntExact);
    }

    Optional<Boolean> flag(String option) {
      return read(option, Boolean.class, "true or false");
    }

    Optional<String> text(String option) {
      return read(option, String.class, "a string");
    }

    private Optional<Long> whole(String option, String expected) {
      Optional<Double> number = read(option, Double.class, expected);
      if (number.isPresent() && (number.get() < 1 || number.get() % 1 != 0)) {
        throw new BadInput(option + " must be " + expected);
      }
      return number.map(Double::longValue);
    }

    private <T> Optional<T> read(String option, Class<T> type, String expected) {
      Object value = options.get(option);
      if (value != null && !type.isInstance(value)) {
        throw new BadInput(option + " must be " + expected);
      }
      return Optional.ofNullable(type.cast(value));
    }
  }

  record Setup(int clients, String prefix, boolean live, Server redis, Settings lock) {}

  private record Job(
      int client, String key, long due, long think, long hold, int depth, String work) {}

  private record Message(String type, List<Job> jobs) {}

  private record Ending(String name, String detail) {}

  private static final class JobReader extends TypeAdapter<Job> {
    @Override
    public Job read(JsonReader in) throws IOException {
      in.beginArray();
      Job job =
          new Job(
              in.nextInt(), in.nextString(), in.nextLong(), in.nextLong(), in.nextLong(),
              in.nextInt(), in.nextString());
      in.endArray();
      return job;
    }

    @Override
    public void write(JsonWriter out, Job job) {
      throw new UnsupportedOperationException("a driver sends no jobs");
    }
  }

  private static final long FLUSH_NS = 5_000_000;
  private static final long FOREVER = Long.MAX_VALUE;
  private static final Gson JSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .registerTypeAdapter(Job.class, new JobReader())
          .create();
  private static final PrintStream OUTPUT = System.out;
  private static final StringBuilder STEPS = new StringBuilder();
  private static volatile boolean stopped;

  private static void send(String line) {
    OUTPUT.writeBytes((line + "\n").getBytes(UTF_8));
    OUTPUT.flush();
  }

  private static synchronized void flush() {
    long now;
    String batch;
    synchronized (STEPS) {
      now = System.nanoTime(); // CLOCK_MONOTONIC, on Linux.
      batch = STEPS.substring(Math.min(1, STEPS.length()));
      STEPS.setLength(0);
    }
    send("{\"type\":\"steps\",\"now_ns\":" + now + ",\"steps\":[" + batch + "]}");
  }

  /** One owner, which runs its jobs in order. */
  private static final class Client {
    final Queue<Job> jobs = new ConcurrentLinkedQueue<>();
    final Thread thread = new Thread(this::run);
    private final int number;
    private final Setup setup;
    private final Locks locks;
    private boolean acquiring;
    private boolean cancelled;

    Client(int number, Setup setup, Locks locks) {
      this.number = number;
      this.setup = setup;
      this.locks = locks;
    }

    synchronized void cancel() {
      if (acquiring) {
        cancelled = true;
        thread.interrupt();
      }
    }

    /** Returns whether it was cancelled. No interrupt outlives the acquire that it was meant for. */
    private synchronized boolean setAcquiring(boolean acquiring) {
      boolean wasCancelled = cancelled;
      this.acquiring = acquiring;
      cancelled = false;
      Thread.interrupted();
      return wasCancelled;
    }

    private void run() {
      while (!stopped) {
        sleep(FOREVER, () -> stopped || !jobs.isEmpty());
        Job job = jobs.poll();
        if (job != null) {
          sleep(Math.max(System.nanoTime() + job.think, job.due), () -> stopped);
        }
        if (!stopped) {
          Ending ending = attempt(job);
          step(ending.name, ending.detail);
        }
      }
    }

    private Ending attempt(Job job) {
      AtomicBoolean isLost = new AtomicBoolean();
      Runnable lost =
          () -> {
            isLost.set(true);
            LockSupport.unpark(thread);
          };
      LongConsumer renewed = leftNs -> step("renewed", Math.max(0, leftNs));
      List<Held> grants = new ArrayList<>(job.depth);
      Exception failure = null;
      setAcquiring(true);
      step("ask", null);
      try {
        Held held;
        while (grants.size() < job.depth
            && (held = locks.acquire(setup.prefix + job.key, lost, renewed)) != null) {
          grants.add(held);
        }
      } catch (Exception error) {
        failure = error;
      }
      boolean wasCancelled = setAcquiring(false);
      if (grants.size() < job.depth || stopped) {
        release(grants);
        if (wasCancelled || grants.size() == job.depth) {
          return new Ending("cancelled", null);
        }
        return failure == null ? new Ending("refused", null) : new Ending("error", "" + failure);
      }

      long entered = step("enter", grants.get(0).token);
      boolean hangs = job.work.equals("hang");
      step(hold(hangs ? FOREVER : entered + job.hold, isLost), null);
      return job.work.equals("forget") ? new Ending("kept", null) : release(grants);
    }

    /** Returns the step that ends it. */
    private String hold(long until, AtomicBoolean isLost) {
      BooleanSupplier over = () -> until == FOREVER && stopped;
      sleep(until, () -> isLost.get() || over.getAsBoolean());
      if (isLost.get()) {
        step("lost", null);
        if (setup.lock.onLoss.equals("abort")) {
          return "abort";
        }
        sleep(until, over);
      }
      return "exit";
    }

    private long step(String name, Object detail) {
      String text = detail == null ? "null" : JSON.toJson(detail);
      long at;
      synchronized (STEPS) {
        at = System.nanoTime();
        STEPS.append(",[").append(number).append(",\"").append(name).append("\",");
        STEPS.append(at).append(',').append(text).append(']');
      }
      if (setup.live) {
        flush();
      }
      return at;
    }
  }

  /** Thread.sleep rounds to milliseconds. Parking does not. */
  private static void sleep(long until, BooleanSupplier interrupted) {
    long left;
    while (!interrupted.getAsBoolean() && (left = until - System.nanoTime()) > 0) {
      LockSupport.parkNanos(left);
    }
  }

  /** Releases every grant, and says how it went. */
  private static Ending release(List<Held> grants) {
    Ending ending = new Ending("released", null);
    for (int i = grants.size() - 1; i >= 0; i--) {
      try {
        if (!grants.get(i).release.call()) {
          ending = new Ending("not_owner", null);
        }
      } catch (Exception error) {
        ending = new Ending("release_error", error.toString());
      }
    }
    return ending;
  }

  private static synchronized void fatal(Throwable error) {
    boolean badInput = error instanceof BadInput;
    if (!badInput) {
      error.printStackTrace();
    }
    String message = badInput ? error.getMessage() : error.toString();
    send(JSON.toJson(Map.of("type", "fatal", "message", message, "bad_input", badInput)));
    Runtime.getRuntime().halt(1);
  }

  /** Speaks the protocol until the input ends. */
  static void serve(Map<String, Object> hello, Connect connect) throws Exception {
    System.setOut(System.err); // A stray print goes to the log.
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fatal(error));
    Map<String, Object> greeting = new HashMap<>(hello);
    greeting.putAll(Map.of("type", "hello", "protocol", 1));
    send(JSON.toJson(greeting));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8), 1 << 16);
    Setup setup = JSON.fromJson(input.readLine(), Setup.class);
    if (setup == null) {
      return;
    }
    Locks locks = connect.connect(setup);
    List<Client> clients = new ArrayList<>();
    for (int number = 0; number < setup.clients; number++) {
      clients.add(new Client(number, setup, locks));
      clients.get(number).thread.start();
    }
    send(JSON.toJson(Map.of("type", "ready", "can", locks.can())));
    new Thread(
            () -> {
              while (true) {
                flush();
                LockSupport.parkNanos(FLUSH_NS);
              }
            })
        .start();

    for (String line = input.readLine(); line != null; line = input.readLine()) {
      Message message = JSON.fromJson(line, Message.class);
      switch (message.type) {
        case "jobs" -> {
          for (Job job : message.jobs) {
            clients.get(job.client).jobs.add(job);
            LockSupport.unpark(clients.get(job.client).thread);
          }
        }
        case "cancel" -> clients.forEach(Client::cancel);
        case "stop" -> {
          // No interrupt: it would abandon a command in flight, and the lock that it wins.
          stopped = true;
          clients.forEach(client -> LockSupport.unpark(client.thread));
        }
        default -> {}
      }
    }
    Runtime.getRuntime().halt(0);
  }
}
